import pytest

from hpes.provenance.memory import Reach

PRELUDE = "import argparse, dataclasses, functools, hpes, numpy as np\n"


def digests(code):
    cell = {"__name__": "__main__"}
    exec(PRELUDE + code + "\ndef objective(params, seed): return target", cell)
    return Reach(cell["objective"]).digests


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("target = VALUE", "target"),
        ("target = np.full((3, 2), VALUE).T", "target"),
        ("target = {'a': [{VALUE}]}", "target"),
        ("target = argparse.Namespace(rate=VALUE)", "target"),
        ("target = functools.partial(max, VALUE)", "target"),
        ("target = (lambda inner: lambda: inner)(VALUE)", "inner"),
        ("def target(x=VALUE): ...", "target"),
        ("@functools.cache\ndef target(): return [VALUE for _ in 'ab']", "target"),
        ("class target:\n _private = VALUE", "target"),
        ("class target:\n @staticmethod\n def f(): return VALUE", "target.f"),
        ("class Base:\n @property\n def p(self): return VALUE\nclass target(Base): ...", "Base.p"),
        ("@dataclasses.dataclass(slots=True)\nclass C: x: int\ntarget = C(VALUE)", "target"),
        ("def f(x): return VALUE\ntarget = hpes.function_task(f, 1)", "f"),
        (
            "class C:\n __getattr__ = lambda self, k: {}[k]\ntarget = C(); target.x = VALUE",
            "target",
        ),
        ("target = [[VALUE] for _ in range(30)]\nfor each in target: each += target", "target"),
        ("target = [VALUE]; target.append(target)", "target"),
    ],
)
def test_what_an_objective_reaches_is_named_when_it_changes(code, named):
    one, same, other = (digests(code.replace("VALUE", value)) for value in "112")
    assert one == same
    assert [name for name in one if one[name] != other[name]] in ([named], [f"{named}()"])


def test_layout_docstrings_and_other_variables_do_not_count():
    plain = "def target(x):\n if x: return 1\n return None"
    padded = 'other = 3\n\ndef target(x):\n "Said."\n if (\n  x\n ):\n  return 1\n return None'
    assert digests(plain) == digests(padded)
