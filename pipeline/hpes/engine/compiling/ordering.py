"""Puts operators in the order in which `nengo.Simulator(optimize=False)` steps them.

That order hands out the seeds of noise, and decides which Python function sees another's side
effects. Nengo's own way of finding it takes longer than all the rest of compiling.
"""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from nengo.builder import Operator, Signal
from nengo.utils.graphs import toposort
from nengo.utils.simulator import operator_dependency_graph

type Graph = dict[Operator, dict[Operator, None]]
"""For each operator, those that must come after it."""

FEW_VIEWS = 8
"""Up to this many, comparing a view with each is quicker than comparing arrays of their bounds."""


def dependencies(operators: list[Operator]) -> Graph:
    """Of any memory, sets come first, then increments, then reads, then updates."""
    stages: list[dict[Signal, list[Operator]]] = [defaultdict(list) for _ in range(4)]
    sets, incs, reads, updates = stages
    for op in operators:
        for signal in op.sets:
            sets[signal].append(op)
        for signal in op.incs:
            incs[signal].append(op)
        for signal in op.reads:
            reads[signal].append(op)
        for signal in op.updates:
            updates[signal].append(op)

    viewed = {signal.base for stage in stages for signal in stage if signal.is_view}
    finders = [_finder(stage, viewed) for stage in stages]
    for stage, find in (sets, finders[0]), (updates, finders[3]):
        if any(len(find(signal)) > 1 for signal in stage):
            operator_dependency_graph(operators)  # which says what is written twice

    graph: Graph = {op: {} for op in operators}
    for index in 1, 2, 3:
        earlier = finders[:index]
        for signal, later in stages[index].items():
            followers = dict.fromkeys(later)
            for find in earlier:
                for op in find(signal):
                    graph[op] |= followers
    return graph


def _finder(users: dict[Signal, list[Operator]], viewed: set[Signal]) -> Callable[[Signal], list]:
    """Finds those among `users` whose signals may overlap a given one."""
    families: dict[Signal, list[Signal]] = {base: [] for base in viewed}
    for signal in users:
        if signal.base in families:
            families[signal.base].append(signal)
    bounds: dict[Signal, np.ndarray] = {}
    nobody: list[Operator] = []

    def find(signal: Signal) -> list[Operator]:
        if (family := families.get(base := signal.base)) is None:
            return users.get(signal, nobody)
        if signal is not base and len(family) > FEW_VIEWS:
            if base not in bounds:
                bounds[base] = np.transpose([_bounds(other) for other in family])
            (low, high), (lows, highs) = _bounds(signal), bounds[base]
            family = [family[i] for i in np.flatnonzero((lows < high) & (highs > low))]
        return [op for other in family if signal.may_share_memory(other) for op in users[other]]

    return find


def _bounds(signal: Signal) -> tuple[int, int]:
    return np.lib.array_utils.byte_bounds(signal.initial_value)


def step_order(graph: Graph) -> list[Operator]:
    """Breadth first."""
    waiting = dict.fromkeys(graph, 0)
    for followers in graph.values():
        for op in followers:
            waiting[op] += 1
    order = [op for op, count in waiting.items() if not count]
    for done in order:
        for op in graph[done]:
            waiting[op] -= 1
            if not waiting[op]:
                order.append(op)
    if len(order) < len(graph):
        toposort(graph)  # which explains the cycle
    return [op for op in order if hasattr(op, "make_step")]
