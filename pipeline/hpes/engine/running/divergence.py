"""Raises as NumPy does in Nengo, when a model has overflowed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from nengo.builder.neurons import SimNeurons
from nengo.builder.processes import SimProcess
from nengo.processes import Piecewise, PresentInput

from hpes.engine.running.program import Program


def refuse_divergence(program: Program) -> None:
    """Called when the loop has seen a value that is not finite, which may be harmless."""
    context = program.context
    operators = context.model.operators
    if program.gaps or context.once("has gaps", lambda: any(map(_has_gaps, operators))):
        return
    for name in _diverged(program):
        time = context.clock.values.item() * context.dt
        raise FloatingPointError(f"the model diverged: {name} is not finite by t = {time:g} s")


def _diverged(program: Program) -> Iterator[str]:
    """Neurons first. Their state may be infinite, since that is a way to silence them."""
    context = program.context
    for op in sorted(context.model.operators, key=lambda op: not isinstance(op, SimNeurons)):
        for signal in op.sets + op.updates:
            block = context.blocks.get(signal.base)
            if block in program.lasting and block.dtype.kind == "f":
                values = block.values
                if (~np.isfinite(values) if _is_synapse(op) else np.isnan(values)).any():
                    yield signal.name
    for probe, recording in program.recordings.items():
        if np.isnan(recording.samples()[-1:]).any():
            yield str(probe)


def _is_synapse(op: Any) -> bool:
    return isinstance(op, SimProcess) and op.input is not None


def _has_gaps(op: Any) -> bool:
    """Whether it plays data in which the user has put NaN or infinity, which Nengo passes on."""
    process = getattr(op, "process", None)
    if isinstance(process, Piecewise):
        return not all(callable(each) or np.isfinite(each).all() for each in process.data.values())
    return isinstance(process, PresentInput) and not np.isfinite(process.inputs).all()
