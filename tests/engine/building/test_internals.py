"""What building assumes of Nengo's and NumPy's insides still holds."""

import pickle

import numpy as np
import pytest
from nengo.builder import Signal

from hpes.engine.building import internals, sampling, substitutes


def assert_same_signal(found, expected):
    assert type(found) is Signal
    assert not found.initial_value.flags.writeable
    np.testing.assert_equal(vars(found), vars(expected))
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(found)).initial_value, found.initial_value
    )


@pytest.mark.parametrize("given", [{"shape": 3}, {"initial_value": np.ones((2, 3))}])
def test_a_signal_has_what_nengo_gives_it(given):
    assert_same_signal(internals.signal(**given, name="x"), Signal(**given, name="x"))


@pytest.mark.parametrize("part", [slice(2, 5), slice(-2, None), slice(1, None, 2), slice(5, 1, -1)])
def test_a_slice_has_what_nengo_gives_it(part):
    whole = Signal(np.arange(7.0), name="x", readonly=True)
    assert_same_signal(internals.sliced(whole, part), whole[part])


def test_every_substitute_replaces_a_name_that_nengo_uses():
    used = {name for function in substitutes.functions() for name in function.__code__.co_names}
    assert substitutes.apply()
    assert substitutes.SUBSTITUTES.keys() <= used


def test_a_bit_generator_is_used_again_only_when_free():
    held = sampling.random_state(1)
    held.standard_normal()  # leaves a spare number behind
    others = {id(sampling.random_state(2)._bit_generator) for _ in range(10)}
    assert len(others) == 1
    assert held.standard_normal(2)[1] == np.random.RandomState(1).standard_normal(3)[2]
