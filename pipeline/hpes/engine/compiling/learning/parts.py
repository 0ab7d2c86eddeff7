"""Recognises the operators that Nengo builds around a learned matrix."""

from typing import NamedTuple

from nengo.builder import Operator, Signal
from nengo.builder.learning_rules import SimPES
from nengo.builder.operator import Copy, DotInc, Reset
from nengo.builder.probe import SimProbe
from nengo.builder.processes import SimProcess

from hpes.engine.compiling.context import Context, is_whole, view_key
from hpes.engine.compiling.learning.rules import RULES, Update
from hpes.engine.compiling.linear import is_matrix_product
from hpes.engine.compiling.processes import LINEAR_FILTERS, discretised


class Trace(NamedTuple):
    """Presynaptic activity as `a ← decay a + gain source`, and the filter that computes it."""

    source: Signal
    decay: float = 0.0
    gain: float = 1.0
    filter: Operator | None = None


class Parts(NamedTuple):
    """The operators around one learned matrix."""

    weights: Signal
    additions: list[Operator]
    rules: dict[Operator, Update]
    products: list[Operator]
    traces: list[Trace]
    private_filters: list[Operator]
    """Those that make a trace which only its rule reads."""
    has_other_readers: bool


def find_parts(context: Context, weights: Signal) -> Parts | None:
    """None unless every change to `weights` comes from a known rule, through a private delta."""
    additions, found = context.writers[weights], {}
    for addition in additions:
        if type(addition) is not Copy or not addition.inc or addition.dst is not weights:
            return None
        delta = addition.src
        others = [op for op in context.users[delta] if op is not addition]
        if delta.is_view or len(others) != 1 or delta.initial_value.any():
            return None
        if type(rule := others[0]) not in RULES:
            return None
        update = found[rule] = RULES[type(rule)](context, rule)
        if update.delta is not delta or (update.post.size, update.pre.size) != weights.shape:
            return None
    if not found:
        return None

    readers = [op for op in context.users[weights] if op not in (*additions, *found)]
    products = [
        op for op in readers if type(op) is DotInc and is_whole(op.A) and is_matrix_product(op)
    ]
    probes = [op for op in readers if type(op) is SimProbe and op.signal is weights]
    has_others = context.keeps_everything or len(readers) > len(products) + len(probes)
    traces = [_find_trace(context, update.pre) for update in found.values()]
    filters = [t.filter for t in traces if t.filter and len(context.users[t.filter.output]) == 2]
    return Parts(weights, additions, found, products, traces, filters, has_others)


def _find_trace(context: Context, signal: Signal) -> Trace:
    for op in context.writers[signal]:
        is_filter = type(op) is SimProcess and type(op.process) in LINEAR_FILTERS
        if is_filter and op.mode == "set" and context.neurons_behind(op.input) is not None:
            terms = discretised(op.process, context.dt).lowpass
            if terms is not None:
                return Trace(op.input, *terms, op)
    return Trace(signal)


def is_one_product(parts: Parts) -> bool:
    """Whether all that the rules do, together, is to add `trace ⊗ drive`, perhaps masked."""
    kinds = {(view_key(trace.source), trace.decay, trace.gain) for trace in parts.traces}
    updates = parts.rules.values()
    has_one_mask = len(updates) == 1 or all(update.mask is None for update in updates)
    return len(kinds) == 1 and has_one_mask and not any(update.add_forget for update in updates)


def error_encoding(context: Context, parts: Parts) -> DotInc | None:
    """The product that spreads an error of a few dimensions over neurons, if PES acts alone."""
    match [*parts.rules]:
        case [SimPES(error=error)]:
            writers = context.writers[error]
        case _:
            return None
    match writers:
        case [Reset(value=0) as reset, DotInc() as product] if reset.dst is product.Y is error:
            is_fixed = is_matrix_product(product) and context.is_constant(product.A)
            # An updated signal would have moved on by the time that the rule reads it.
            is_steady = not any(op.updates for op in context.writers[product.X.base])
            is_narrow = 4 * product.X.size <= error.size
            return product if is_fixed and is_steady and is_narrow else None
    return None
