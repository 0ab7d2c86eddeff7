"""What `hpes.engine.internals` assumes of other libraries."""

import ctypes
import signal

import nengo
import numpy as np
import pytest

from hpes.engine import internals


def test_signal_handlers_are_those_of_the_signal_module():
    before = internals.set_signal_handler(int(signal.SIGUSR1), print)
    assert signal.getsignal(signal.SIGUSR1) is print
    assert internals.get_signal_handler(int(signal.SIGUSR1)) is print
    internals.set_signal_handler(int(signal.SIGUSR1), before)


def test_an_arrays_fields_are_where_kernels_read_them():
    array = np.arange(10.0)[::2]
    fields = (ctypes.c_int64 * 6).from_address(id(array) + internals.ARRAY_FIELDS)
    data, ndim, shape, strides, _, dtype = fields
    assert (data, ndim & 0xFFFFFFFF, dtype) == (array.ctypes.data, 1, id(np.dtype(float)))
    assert [ctypes.c_int64.from_address(at).value for at in (shape, strides)] == [5, 16]


def test_strict_errors_are_nengos_on_top_of_the_users():
    for over in "raise", "ignore":
        with np.errstate(all="warn", over=over):
            outside, state = np.geterr(), internals.get_error_state()
            internals.set_error_state(internals.strict_error_state())
            assert np.geterr() == outside | {"invalid": "raise", "divide": "ignore"}
            internals.set_error_state(state)
            assert np.geterr() == outside


def test_the_uniform_source_draws_what_numpy_does():
    function, state = internals.uniform_source(rng := np.random.RandomState(3))
    draw = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p)(function)
    assert [draw(state), rng.random_sample()] == np.random.RandomState(3).random_sample(2).tolist()


def test_a_white_signals_period_is_what_it_plays():
    process = nengo.processes.WhiteSignal(0.1, high=30)
    step = process.make_step((0,), (2,), 0.001, np.random.RandomState(0), {})
    assert internals.white_signal_period(step)[37] == pytest.approx(step(0.137))
