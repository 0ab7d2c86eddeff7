import math
import re

import numpy as np
import pytest

from hpes.errors import UserError
from hpes.workers.loading import Source, load_task
from hpes.workers.measures import BadResult, clean_measures


@pytest.mark.parametrize(
    ("code", "reference", "message"),
    [
        ("", "missing.py:objective", "there is no file .*missing.py"),
        ("", "mine.py", 'name the function too, as in "mine.py:objective"'),
        ("", "no_such_package.model:f", "No module named 'no_such_package'"),
        ("def objectiv(params, seed): ...", "mine.py:objective", "did you mean objectiv"),
        ("\ndef objective(:", "mine.py:objective", "syntax error in .*mine.py, line 2"),
        ("\n\nimport no_such_thing", "mine.py:objective", "line 3: ModuleNotFoundError"),
        ("import sys; sys.exit(3)", "mine.py:objective", "SystemExit: 3"),
        ("objective = 3", "mine.py:objective", "of type int, not a function"),
        ("def objective(params): ...", "mine.py:objective", r"\(params\), but .* \(params, seed\)"),
    ],
)
def test_an_objective_that_cannot_be_used_is_explained(lab, code, reference, message):
    (lab.folder / "mine.py").write_text(code)
    with pytest.raises(UserError, match=message):
        load_task(Source(reference))


def test_numpy_results_become_plain_data():
    given = {"loss": np.float32(0.5), "n": np.int64(3), "curve": np.arange(2.0), "gone": None}
    measures = clean_measures(given, {"loss": "loss"})
    assert repr(measures) == "{'loss': 0.5, 'n': 3, 'curve': [0.0, 1.0]}"


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        (None, "None as its loss"),
        ("0.5", "'0.5' as its loss"),
        (True, "True as its loss"),
        (np.ones(2), "[1.0, 1.0] as its loss"),
        (math.nan, "NaN"),
        ({"loss": -math.inf}, "-inf"),
        ({"error": 1}, "returned no 'loss'; choose from error"),
        ({"loss": 1, "weights": np.ones((2, 2, 2))}, "the measure 'weights'"),
        ({"loss": 1, "curve": np.full(500_000, 1 / 3)}, "the limit is"),
    ],
)
def test_an_unusable_result_is_explained(result, reason):
    with pytest.raises(BadResult, match=re.escape(reason)):
        clean_measures(result, {"loss": "loss"})
