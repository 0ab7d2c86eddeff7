"""Turns the operators that Nengo built into instructions."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from nengo.builder import Operator, Signal
from nengo.builder.learning_rules import SimRLS
from nengo.builder.neurons import SimNeurons
from nengo.builder.operator import (
    Copy,
    DotInc,
    ElementwiseInc,
    Reset,
    SimPyFunc,
    SparseDotInc,
    TimeUpdate,
)
from nengo.builder.probe import SimProbe
from nengo.builder.processes import SimProcess

from hpes.engine.compiling import linear
from hpes.engine.compiling.context import Context, NoKernelError, is_whole
from hpes.engine.compiling.instructions import Block, PythonCall
from hpes.engine.compiling.learning.forms import claim_learning
from hpes.engine.compiling.learning.rls import lower_rls
from hpes.engine.compiling.neurons import lower_neurons
from hpes.engine.compiling.ordering import Graph
from hpes.engine.compiling.processes import LINEAR_FILTERS, lower_process
from hpes.engine.kernels import timing


def _lower_time(context: Context, op: TimeUpdate) -> None:
    if op.step is not context.model.step:
        raise NoKernelError("it is a second clock")


def _lower_function(context: Context, op: SimPyFunc) -> None:
    raise NoKernelError("it is a Python function")


# By exact type, since a subclass may step in its own way.
_LOWERINGS: dict[type, Callable[[Context, Any], None]] = {
    TimeUpdate: _lower_time,
    Reset: linear.lower_reset,
    Copy: linear.lower_copy,
    ElementwiseInc: linear.lower_elementwise,
    DotInc: linear.lower_dot,
    SparseDotInc: linear.lower_sparse_dot,
    SimNeurons: lower_neurons,
    SimProcess: lower_process,
    SimRLS: lower_rls,
    SimPyFunc: _lower_function,
    SimProbe: lambda context, op: None,
}


def lower(context: Context, order: list[Operator], graph: Graph, recordings: Iterable[Any]) -> None:
    """Appends one step to `context.step`. Its first call advances the clock."""
    context.emit(timing.tick, context.clock, context.block(context.model.time), context.dt)
    learning, not_floats = claim_learning(context), _not_on_floats(context)
    late = _late_updates(order, graph, learning)

    def is_late(part: Any) -> bool:
        if isinstance(part, Operator):
            return part in late
        base = part.signal.base
        return base in context.learned or not late.isdisjoint(context.writers.get(base, ()))

    for part in sorted([*order, *recordings], key=is_late):
        context.owner = part
        try:
            if part in learning:
                learning[part](part)
            elif part in not_floats:
                raise NoKernelError(f"{not_floats[part].name} is not an array of floats")
            elif lowering := _LOWERINGS.get(type(part)):
                lowering(context, part)
            elif isinstance(part, Operator):
                raise NoKernelError(f"{type(part).__name__} has no kernel here")
            else:
                part.lower(context)
        except NoKernelError as reason:
            context.step.append(_python_call(context, part, str(reason)))


def _not_on_floats(context: Context) -> dict[Operator, Signal]:
    """The operators with a signal that their kernels could not take."""
    return {
        op: signal
        for signal, users in context.users.items()
        if type(values := signal.initial_value) is not np.ndarray or values.dtype.kind != "f"
        for op in users
        if type(op) not in (TimeUpdate, SimProbe)
        and not (type(op) is SparseDotInc and signal is op.A)
    }


def _late_updates(order: list[Operator], graph: Graph, rules: Mapping[Operator, Any]) -> set[Any]:
    """The compiled updates that can come last, so that a synapse's old output needs no copy."""
    late: set[Operator] = set()
    for op in reversed(order):
        compiled = op in rules or (type(op) is SimProcess and type(op.process) in LINEAR_FILTERS)
        if compiled and op.updates and not (op.sets or op.incs) and late.issuperset(graph[op]):
            late.add(op)
    return late


def _python_call(context: Context, op: Operator, reason: str) -> PythonCall:
    def blocks(signals: list[Signal]) -> list[Block]:
        return [context.block(signal) for signal in signals if not signal.sparse]

    reads, writes = blocks(op.reads), blocks(op.sets + op.incs + op.updates)
    batch = None
    if _can_batch(op) and not context.keeps_everything:
        # Other neuron types may differ in attributes that their equality overlooks.
        batch = op.neurons if type(op.neurons).__module__ == "nengo.neurons" else id(op.neurons)
    else:
        writes.append(context.side_effects)
    return PythonCall(op, reason, reads + writes, writes, batch)


def _can_batch(op: Operator) -> bool:
    """As after Nengo's optimiser, neurons of one type step together, and share a generator."""
    if type(op) is not SimNeurons or op.state_extra.keys() - {"rng"}:
        return False
    return all(is_whole(s) and s.ndim == 1 and s.dtype.kind == "f" for s in op.all_signals)
