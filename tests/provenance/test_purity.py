import pytest

from hpes.provenance.purity import is_pure

PRELUDE = """
import math, os, random
import numpy as np
SCALE, TABLE = (2, 3.0), []
def helper(x): return x if x < 1 else helper(x / 2)
def spoiler(x): TABLE.append(x)
def objective(params, seed, default=DEFAULT):
    BODY
"""


def objective(body, default="1"):
    exec(PRELUDE.replace("BODY", body).replace("DEFAULT", default), namespace := {})
    return namespace["objective"]


@pytest.mark.parametrize(
    "body",
    [
        "return params['x']",
        "return {'loss': sum(helper(x) * SCALE[0] for x in params.values())}",
        "return math.hypot(np.sin(params['x']), np.pi)",
    ],
)
def test_arithmetic_is_pure(body):
    assert is_pure(objective(body))
    assert not is_pure(objective(body, default="[]"))


@pytest.mark.parametrize(
    "body",
    [
        "global SCALE; SCALE = seed",
        "TABLE[:] = [seed]",
        "return [spoiler(x) for x in params]",
        "math.mark = seed",
        "os.chdir('/')",
        "alias = os; alias.environ['MARK'] = '1'",
        "np.seterr('raise')",
        "return np.random.rand() + random.random()",
        "helper.__globals__['SCALE'] = seed",
        "open('file')",
        "import json",
    ],
)
def test_whatever_could_leave_a_trace_is_not(body):
    assert not is_pure(objective(body))
