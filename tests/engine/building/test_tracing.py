"""A function that is traced gives what plain calls give, and no other function is touched."""

import itertools
import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nengo.networks.actionselection import Weights

from hpes.engine.building.tracing import traced

POINTS = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
MATRIX = np.array([[1.0, 2], [-3, 4]])


def called(function, points=POINTS):
    return np.array([np.hstack(y if type(y := function(x)) is list else [y]) for x in points])


class Plant:
    tau = 0.1

    def __init__(self):
        self.gain = 2

    def scaled(self, x):
        return self.gain * x

    def feedback(self, x, offset=(1, 2)):
        a, b = self.scaled(x)
        a += offset[1]
        return [a * self.tau, -b, 3]


@pytest.mark.parametrize(
    "function",
    [
        Plant().feedback,
        lambda x: Weights.gpe_func(x[:1]),
        lambda x: 1,
        lambda x: (x > 0) + (x > 0.5),
        lambda x: [x[::-1], x[0] * math.pi, MATRIX[0]],
        lambda x: max(0, x[0], abs(x[1]) - 0.5),
        lambda x: sum(v**2 for v in x) / len(x),
        lambda x: np.dot(MATRIX, x) + x @ MATRIX + np.dot(x, x),
        lambda x: np.array([x[0], 1]) * np.array([2, 3]),
        lambda x: np.array([x, MATRIX[0]]) @ x,
        lambda x: np.sqrt(x[0]) if x[0] > 0 and x[1] else -1,
    ],
)
def test_simple_functions_are_traced(function):
    expected = called(function)
    np.testing.assert_allclose(traced(function, POINTS, expected.shape[1]), expected, atol=1e-14)


terms = st.recursive(
    st.sampled_from(["x", "x[0]", "x[-1]", "x[:1]", "2", "0.5", "True", "MATRIX[0]", "MATRIX"]),
    lambda term: st.builds(
        str.format,
        st.sampled_from(
            [
                *(f"({{}} {sign} {{}})" for sign in ["+", "-", "*", "/", "<", "@", "and", "in"]),
                *("{}[0]", "np.sin({})", "len({})", "sum({})", "({})**2", "[{}, {}]"),
                *("max({}, {})", "np.dot({}, {})", "np.array([{}, {}])", "({} if {} else {})"),
            ]
        ),
        term,
        term,
        term,
    ),
    max_leaves=12,
)


@settings(max_examples=300)
@given(terms, st.integers(1, 3))
@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_whatever_is_traced_equals_plain_calls(source, size):
    function, points = eval(f"lambda x: {source}"), POINTS[:100]
    if (found := traced(function, points, size)) is not None:
        expected = np.empty_like(found)
        for row, y in enumerate(map(function, points)):
            expected[row] = np.hstack(y) if type(y) is list else y
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


count = 0


def test_a_function_with_state_or_chance_is_left_untouched(capsys):
    seen, total, counter, rng = [], np.zeros(2), itertools.count(), np.random.default_rng(0)
    calls = 0

    def counts_globally(x):
        global count
        count += 1
        return x

    def counts_in_a_closure(x):
        nonlocal calls
        calls += 1
        return x

    def accumulates(x, total=total):
        total += 1
        return x

    def hides_errors(x):
        try:
            return x * next(counter)
        except Exception:
            return x

    def imports(x):
        import random

        return x * random.random()

    class Noisy:
        @property
        def gain(self):
            return next(counter)

        def __getattr__(self, name):
            return next(counter)

        def counts(self, x):
            self.last = x
            return x

    noisy, drawn = Noisy(), np.frompyfunc(lambda x: next(counter), 1, 1)
    for function in [
        *(counts_globally, counts_in_a_closure, accumulates, hides_errors, imports, noisy.counts),
        lambda x: seen.append(x) or x,
        lambda x: print("called") or x,
        lambda x: x + rng.random(),
        lambda x: x + random.random(),
        lambda x: x + np.random.rand(),  # noqa: NPY002
        lambda x: x * noisy.gain,
        lambda x: x * noisy.other,
        lambda x: x if seen else -x,
        lambda x: x if noisy is noisy else -x,
        lambda x: x if isinstance(x, np.ndarray) else -x,
        lambda x: np.add(x, 1, out=total),
        lambda x: total.base.fill(1) or x,
        lambda x: (x > 0) ** 2 * 100 * 2,  # which overflows in a plain call
        lambda x: drawn(x),
        lambda x: np.log(x),  # which warns
        lambda x: None,
    ]:
        assert traced(function, POINTS, 2) is None
    assert (seen, count, calls, total.any(), next(counter), vars(noisy)) == ([], 0, 0, False, 0, {})
    assert rng.random() == np.random.default_rng(0).random()
    assert not capsys.readouterr().out
