"""What the compiled loop calls for the operators that have no kernel."""

import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from nengo.builder import Signal
from nengo.builder.neurons import SimNeurons
from nengo.builder.operator import SimPyFunc
from nengo.builder.processes import SimProcess
from nengo.exceptions import SimulationError
from nengo.utils.functions import function_name

from hpes.engine.compiling.instructions import Block, PythonCall, aligned_zeros
from hpes.engine.kernels import python
lazy from hpes.engine.running.numba_steps import native_call


class Step(NamedTuple):
    """`store(function(time, input.copy()))`, without the parts that are None.

    The loop itself copies a finite result of the right shape to `output`, in place of `store`.
    """

    function: Callable[..., Any]
    time: np.ndarray | None = None
    input: np.ndarray | None = None
    output: np.ndarray | None = None
    store: Callable[[Any], None] | None = None


class PythonRow:
    """The row of the table that calls Python, for one operator or a batch of them."""

    def __init__(self, calls: list[PythonCall]) -> None:
        self.calls, self.owner = calls, calls[0].owner
        self.block = Block.standalone(python.CALL_SLOTS, np.int64)

    @property
    def is_native(self) -> bool:
        return bool(self.block.values[python.NATIVE])

    def bind(self, step: Step) -> None:
        """Fills the slots that `kernels.python` reads, and keeps alive what they point to."""
        function, time, x, output, store = step
        copy_input = None if x is None else x.copy
        n_inputs, n_outputs = _length(x), _length(output)
        scratch = aligned_zeros(n_outputs + n_inputs)
        slots = np.zeros(python.CALL_SLOTS, np.int64)
        objects = {python.FUNCTION: function, python.COPY_INPUT: copy_input, python.STORE: store}
        arrays = {python.TIME: time, python.INPUT: x, python.OUTPUT: output, python.STAGED: scratch}
        for slot, obj in objects.items():
            slots[slot] = 0 if obj is None else id(obj)
        for slot, array in arrays.items():
            slots[slot] = 0 if array is None else array.ctypes.data
        slots[python.N_INPUTS], slots[python.N_OUTPUTS] = n_inputs, n_outputs
        if _is_jitted(function) and (x is None or n_inputs) and (store is None or n_outputs):
            slots[python.NATIVE] = native_call(function, time is not None, x is not None)
        self._referenced, self.block.values[...] = (objects, arrays), slots


def _is_jitted(function: Any) -> bool:
    """Without importing Numba, which takes longer than most simulations."""
    extending = sys.modules.get("numba.extending")
    return extending is not None and extending.is_jitted(function)


def _length(array: np.ndarray | None) -> int:
    """0 unless it is a plain vector."""
    if array is None or array.dtype != np.float64 or array.strides != (array.itemsize,):
        return 0
    return len(array)


def function_step(op: SimPyFunc, signals: Any) -> Step:
    """A node's or a connection's function."""
    time, x, output = (None if s is None else signals[s] for s in (op.t, op.x, op.output))
    store = None if output is None else partial(_store_checked, op.fn, output)
    return Step(op.fn, time, x, output, store)


def _store_checked(function: Any, output: np.ndarray, value: Any) -> None:
    if type(value) is np.ndarray and value.dtype.kind in "biu" and value.shape == output.shape:
        output[...] = value  # whole numbers are always finite
        return
    try:
        if isinstance(value, str):  # NumPy would parse it
            raise TypeError
        checked = np.empty_like(output)
        checked[...] = value
    except (TypeError, ValueError) as error:
        raise SimulationError(
            f"Function '{function_name(function)}' returned a value {value!r} of invalid type "
            f"{type(value)!r}"
        ) from error
    if np.count_nonzero(np.isfinite(checked)) < checked.size:
        raise SimulationError(f"Function '{function_name(function)}' returned non-finite value")
    output[...] = checked


def process_step(op: SimProcess, signals: Any, dt: float, rng: Any, gaps: set[Any]) -> Step:
    """Steps a process with a generator that the caller keeps, so that checkpoints can hold it.

    A process that makes NaN out of finite input, as Nengo lets it, is added to `gaps`.
    """
    x, output = None if op.input is None else signals[op.input], signals[op.output]
    state = {name: signals[signal] for name, signal in op.state.items()}
    advance = op.process.make_step((0,) if x is None else x.shape, output.shape, dt, rng, state)
    if op.mode == "inc":
        return Step(advance, signals[op.t], x, None, output.__iadd__)

    def store(value: Any) -> None:
        output[...] = value
        if not math.isfinite(np.vdot(output, output)) and (x is None or np.isfinite(x).all()):
            gaps.add(op)

    return Step(advance, signals[op.t], x, output, store)


def neurons_step(
    ops: list[SimNeurons], arena: np.ndarray, locate: Callable[[Signal], np.ndarray], dt: float
) -> Step:
    """Steps several ensembles of one neuron type in a single call."""

    def gathered(signals: Any) -> np.ndarray:
        return np.concatenate([locate(signal) for signal in signals])

    neurons, extra = ops[0].neurons, ops[0].state_extra
    currents, outputs = gathered(op.J for op in ops), gathered(op.output for op in ops)
    states = {name: gathered(op.state[name] for op in ops) for name in ops[0].state}

    def step() -> None:
        output = arena.take(outputs)
        state = {name: arena.take(indices) for name, indices in states.items()}
        neurons.step(dt, arena.take(currents), output, **state, **extra)
        arena[outputs] = output
        for name, indices in states.items():
            arena[indices] = state[name]

    return Step(step)
