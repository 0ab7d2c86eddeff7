"""Lowers learning rules. Each is one registered function that describes its change of weights."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from nengo.builder import Signal
from nengo.builder.learning_rules import SimBCM, SimOja, SimPES, SimVoja

from hpes.engine.compiling.context import Context
from hpes.engine.compiling.instructions import Block
from hpes.engine.kernels import rules, vectors
from hpes.rule import SimHPES


class Update(NamedTuple):
    """`delta[j, i] = drive[j] pre[i] + forget[j] weights[j, i]`, where j runs over `post`.

    `add_drive` and `add_forget` emit the calls that add those terms to the block that they get.
    Where there is a `mask`, it multiplies the whole.
    """

    pre: Signal
    post: Signal
    delta: Signal
    add_drive: Callable[[Block], None]
    add_forget: Callable[[Block], None] | None = None
    mask: np.ndarray | None = None


RULES: dict[type, Callable[[Context, Any], Update]] = {}


def lowers_rule[F: Callable[..., Update]](operator: type) -> Callable[[F], F]:
    """Registers the lowering of a rule's operator, by its exact type."""

    def register(lowering: F) -> F:
        RULES[operator] = lowering
        return lowering

    return register


@lowers_rule(SimPES)
def pes(context: Context, op: SimPES, error: Signal | None = None) -> Update:
    """`error` replaces the rule's own."""

    def add_drive(drive: Block) -> None:
        rate = context.constant(-op.learning_rate * context.dt / op.pre_filtered.size)
        values = context.read(error or op.error)
        context.emit(vectors.add_scaled, drive, drive, rate, values, drive.size)

    return Update(op.pre_filtered, error or op.error, op.delta, add_drive)


@lowers_rule(SimBCM)
def bcm(context: Context, op: SimBCM) -> Update:
    def add_drive(drive: Block) -> None:
        inputs = context.read(op.post_filtered), context.read(op.theta)
        context.emit(rules.bcm, drive, drive, *inputs, drive.size, op.learning_rate * context.dt)

    return Update(op.pre_filtered, op.post_filtered, op.delta, add_drive)


@lowers_rule(SimHPES)
def hpes(context: Context, op: SimHPES) -> Update:
    def add_drive(drive: Block) -> None:
        inputs = [context.read(signal) for signal in (op.post, op.local_error, op.modulation)]
        rates = Block.holding(op.supervised_rate), Block.holding(op.unsupervised_rate)
        theta = context.block(op.theta)
        context.emit(rules.hpes, drive, drive, *inputs, theta, *rates, drive.size, op.theta_rate)

    return Update(op.pre, op.post, op.delta, add_drive, mask=op.mask)


@lowers_rule(SimOja)
def oja(context: Context, op: SimOja) -> Update:
    def add_drive(drive: Block) -> None:
        rate, post = context.constant(op.learning_rate * context.dt), context.read(op.post_filtered)
        context.emit(vectors.add_scaled, drive, drive, rate, post, drive.size)

    def add_forget(forget: Block) -> None:
        post, rate = context.read(op.post_filtered), op.learning_rate * context.dt
        context.emit(rules.oja_forgetting, forget, forget, post, forget.size, rate, op.beta)

    return Update(op.pre_filtered, op.post_filtered, op.delta, add_drive, add_forget)


@lowers_rule(SimVoja)
def voja(context: Context, op: SimVoja) -> Update:
    rate, n = op.learning_rate * context.dt, op.post_filtered.size

    @cache
    def gated_post() -> Block:
        gate, post = context.read(op.learning_signal), context.read(op.post_filtered)
        gated = context.cleared(n)
        context.emit(vectors.add_scaled, gated, gated, gate, post, n)
        return gated

    def add_drive(drive: Block) -> None:
        gains = Block.holding(rate * op.scale)
        context.emit(vectors.add_product, drive, drive, gains, gated_post(), n)

    def add_forget(forget: Block) -> None:
        context.emit(vectors.add_scaled, forget, forget, context.constant(-rate), gated_post(), n)

    return Update(op.pre_decoded, op.post_filtered, op.delta, add_drive, add_forget)
