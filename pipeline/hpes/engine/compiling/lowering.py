"""Turns the operators that Nengo built into instructions."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from nengo.builder import Operator, Signal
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
from hpes.engine.compiling.neurons import lower_neurons
from hpes.engine.compiling.processes import LINEAR_FILTERS, lower_process

Graph = Mapping[Operator, Iterable[Operator]]
"""For each operator, those that must come after it."""

# By exact type, since a subclass may step in its own way.
_LOWERINGS: dict[type, Callable[[Context, Any], None]] = {
    TimeUpdate: linear.lower_time,
    Reset: linear.lower_reset,
    Copy: linear.lower_copy,
    ElementwiseInc: linear.lower_elementwise,
    DotInc: linear.lower_dot,
    SparseDotInc: linear.lower_sparse_dot,
    SimNeurons: lower_neurons,
    SimProcess: lower_process,
    SimProbe: lambda context, op: None,
}


def lower(context: Context, order: list[Operator], graph: Graph) -> Block:
    """Appends one step to `context.step`.

    Returns a block that stands for all state outside the model. Each Python step writes to it,
    which keeps them in Nengo's order: they may share state that no signal shows.
    """
    side_effects = Block(1)
    learning = claim_learning(context)
    for op in _updates_last(order, graph, learning):
        try:
            learning.get(op, partial(_lower_operator, context))(op)
        except NoKernelError as reason:
            context.step.append(_python_call(context, op, str(reason), side_effects))
    return side_effects


def _lower_operator(context: Context, op: Operator) -> None:
    if type(op) is SimPyFunc:
        raise NoKernelError("it is a Python function")
    if type(op) not in _LOWERINGS:
        raise NoKernelError(f"{type(op).__name__} has no kernel here")
    if type(op) not in (TimeUpdate, SimProbe):
        for signal in op.all_signals:
            is_sparse_matrix = type(op) is SparseDotInc and signal is op.A
            if not is_sparse_matrix and (signal.sparse or signal.dtype.kind != "f"):
                raise NoKernelError(f"{signal.name} is not an array of floats")
    _LOWERINGS[type(op)](context, op)


def _updates_last(order: list[Operator], graph: Graph, rules: Mapping[Operator, Any]) -> list[Any]:
    """Moves compiled updates to the end, so that a synapse's old output needs no copy."""
    late: set[Operator] = set()
    for op in reversed(order):
        compiled = op in rules or (type(op) is SimProcess and type(op.process) in LINEAR_FILTERS)
        only_updates = op.updates and not op.sets and not op.incs
        if compiled and only_updates and late.issuperset(graph[op]):
            late.add(op)
    return sorted(order, key=late.__contains__)


def _python_call(context: Context, op: Operator, reason: str, side_effects: Block) -> PythonCall:
    def blocks(signals: list[Signal]) -> list[Block]:
        return [context.block(s) for s in signals if not (s.sparse or context.is_constant(s))]

    reads, writes = blocks(op.reads), blocks(op.sets + op.incs + op.updates)
    if _can_batch(op) and not context.keeps_everything:
        # Other neuron types may differ in attributes that their equality overlooks.
        is_nengos = type(op.neurons).__module__ == "nengo.neurons"
        return PythonCall(op, reason, reads, writes, op.neurons if is_nengos else id(op.neurons))
    return PythonCall(op, reason, reads, [*writes, side_effects])


def _can_batch(op: Operator) -> bool:
    """As after Nengo's optimiser, neurons of one type step together, and share a generator."""
    if type(op) is not SimNeurons or op.state_extra.keys() - {"rng"}:
        return False
    return all(is_whole(s) and s.ndim == 1 and s.dtype.kind == "f" for s in op.all_signals)
