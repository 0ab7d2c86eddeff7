"""Step functions for the operators that have no kernel."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from nengo.builder import Signal
from nengo.builder.neurons import SimNeurons
from nengo.builder.operator import SimPyFunc
from nengo.builder.processes import SimProcess
from nengo.exceptions import SimulationError
from nengo.utils.functions import function_name

from hpes.engine.compiling.instructions import Step

SHORT_OUTPUT = 64
"""Up to this size, Python sums an output sooner than NumPy does."""


def function_step(op: SimPyFunc, signals: Any) -> Step:
    """Calls a node's or a connection's function; Nengo's own step takes several µs longer."""
    function = op.fn
    t, x, output = (None if s is None else signals[s] for s in (op.t, op.x, op.output))
    if t is None:
        call = function if x is None else lambda: function(x.copy())
    else:
        call = (lambda: function(t.item())) if x is None else lambda: function(t.item(), x.copy())
    if output is None:
        return call
    total = (lambda: sum(output.tolist())) if output.ndim == 1 else output.sum
    if output.size > SHORT_OUTPUT:
        total = output.sum

    def step() -> None:
        value = call()
        try:
            if isinstance(value, str):  # NumPy would parse it
                raise TypeError
            output[...] = value
        except (TypeError, ValueError) as error:
            raise SimulationError(
                f"Function '{function_name(function)}' returned a value {value!r} of invalid type "
                f"{type(value)!r}"
            ) from error
        if not math.isfinite(total()) and not np.isfinite(output).all():
            raise SimulationError(f"Function '{function_name(function)}' returned non-finite value")

    return step


def process_step(op: SimProcess, signals: Any, dt: float, rng: np.random.RandomState) -> Step:
    """Steps a process with a generator that the caller keeps, so that checkpoints can hold it."""
    t, output = signals[op.t], signals[op.output]
    inputs = [] if op.input is None else [signals[op.input]]
    state = {name: signals[signal] for name, signal in op.state.items()}
    shape_in = inputs[0].shape if inputs else (0,)
    advance = op.process.make_step(shape_in, output.shape, dt, rng, state)
    adds = op.mode == "inc"

    def step() -> None:
        value = advance(t.item(), inputs[0].copy()) if inputs else advance(t.item())
        output[...] = output + value if adds else value

    return step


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

    return step
