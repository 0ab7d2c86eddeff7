import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpes.provenance.sources import changed_statements, counted_code

MODEL = """
import math
import helper
RATE = 2
COLOUR = "red"
def scale(x): return RATE * math.sqrt(x)
def plot(): print(COLOUR)
class Plant:
    def step(self): return 1
def objective(params, seed): return scale(params["x"]) + Plant().step() + helper.used()
if __name__ == "__main__":
    plot()
"""
FILES = {"model.py": MODEL, "helper.py": "def used(): return 1\ndef spare(): return 2\n"}


def changes(old, new, before=FILES):
    after = {name: text.replace(old, new) for name, text in before.items()}
    assert after != before
    return changed_statements(before, after, ["objective"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("RATE = 2", "RATE = (\n  2  # per second\n)"),
        ("def scale(x): ", 'def scale(x):\n    """Documented."""\n    '),
        ("import math", "import math, json\nfrom os import sep\ndef unused(): return json, sep"),
        ("import math", "import math\n@dataclass\nclass Unused: x: int"),
        ('"red"', '"blue"'),
        ("print(COLOUR)", "pass"),
        ("    plot()", "    print(objective({}, 0))"),
        ("return 2", "return 3"),
        ("\n", "\r\n"),
    ],
)
def test_what_cannot_bear_on_a_result_is_no_change(old, new):
    assert changes(old, new) == {}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("RATE = 2", "RATE = 3", {"model.py": ["RATE"]}),
        ("sqrt", "exp", {"model.py": ["scale"]}),
        ("step(self): return 1", "step(self): return 0", {"model.py": ["Plant"]}),
        ("used(): return 1", "used(): return 0", {"helper.py": ["used"]}),
        ("import math", "import cmath as math", {"model.py": ["math"]}),
        ("RATE = 2", "RATE = 2\nhelper.used = helper.spare", {"model.py": []}),
        ("RATE = 2", "RATE = 2\n@register\ndef build(): ...", {"model.py": ["build"]}),
        ("RATE = 2", "RATE = 2\nfrom os import *", {"model.py": ["*"]}),
        ("def spare(", "def spare((", {"helper.py": ["used"]}),
    ],
)
def test_a_change_is_named_by_its_file_and_definition(old, new, expected):
    assert changes(old, new) == expected


def test_code_that_looks_names_up_may_use_any_but_a_new_one():
    dynamic = FILES | {"model.py": MODEL.replace("helper.used()", "getattr(helper, seed)()")}
    assert changes("return 2", "return 3", dynamic) == {"helper.py": ["spare"]}
    assert changes("return 2", "return 2\ndef third(): ...", dynamic) == {}


def test_looking_a_name_up_in_a_library_uses_none_of_the_files():
    files = FILES | {"model.py": MODEL.replace("math.sqrt", "getattr(math, NAME)")}
    assert changes("return 2", "return 3", files) == {}


@given(st.integers(0, 10_000))
def test_an_edit_that_alters_the_result_is_always_a_change(seed):
    rng = random.Random(seed)
    calls = [
        " + ".join([f"f{j}()" for j in range(i) if rng.random() < 0.3] + ["1"]) for i in range(8)
    ]
    lines = [f"def f{i}(): return {call}" for i, call in enumerate(calls)]
    edited = [line + " + 1" * (rng.random() < 0.2) for line in lines]
    rng.shuffle(edited)
    before, after = ({"m.py": "\n".join(each)} for each in (lines, edited))

    def result(files):
        exec(files["m.py"], namespace := {})
        return namespace["f7"]()

    differs = result(before) != result(after)
    assert bool(changed_statements(before, after, ["f7"])) == differs
    assert (counted_code(before, ["f7"]) != counted_code(after, ["f7"])) == differs
