"""Copies of signals into the buffers of probes.

A probe's `log` says where its samples are. Rows are not padded, so each copy spills a little into
the next row, before that one is written.
"""

import math

from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.jit.kernel import In, InOut, Kernel, Out, inline
from hpes.engine.kernels.matrices import add_rows
from hpes.engine.kernels.plasticity import DRIVEN, FILLED, list_kicks, sum_backwards
from hpes.engine.kernels.vectors import copy
lazy from hpes.engine.kernels.jit.native import address_of, doubles_at
lazy from hpes.engine.kernels.jit.simd import fma, load, load_doubles, offset, store

ADDRESS, COUNT, SAMPLE = range(LOG_SLOTS := 3)
"""The slots of `log`. SAMPLE is the address of this step's sample, or 0 if none is due."""


@inline
def is_due(step: int, period: float) -> bool:
    if period <= 1:
        return True
    # The exact remainder is slow, so an estimate first rules out most steps.
    since_due = step - period * math.floor(step / period)
    return not 1.5 < since_due < period - 0.5 and step % period < 1


@Kernel
def start_sample(log: InOut, step: In, after: In, n: int, period: float) -> None:
    """`after` is not read: it only places this call after the ones that write to it."""
    log[SAMPLE] = 0
    if is_due(step[0], period):
        log[SAMPLE] = log[ADDRESS] + 8 * n * log[COUNT]
        log[COUNT] += 1


@Kernel
def record(log: InOut, x: In, step: In, after: In, n: int, period: float) -> None:
    start_sample(log, step, after, n, period)
    if log[SAMPLE]:
        copy(doubles_at(log[SAMPLE]), x, n)


@Kernel
def sample_rows(log: InOut, matrix: In, stride: int, n_rows: int, n: int) -> None:
    if log[SAMPLE]:
        for i in range(n_rows):
            copy(offset(doubles_at(log[SAMPLE]), i * n), offset(matrix, i * stride), n)


@Kernel
def sample_symmetric(log: InOut, matrix: In, n: int) -> None:
    if log[SAMPLE]:
        sample = doubles_at(log[SAMPLE])
        for i in range(n):
            for j in range(i, n):
                sample[i * n + j] = sample[j * n + i] = matrix[i * n + j]


@Kernel
def sample_deferred(
    log: InOut,
    status: In,
    high: In,
    low: In,
    kicks: In,
    drives: In,
    later: Out,
    kicked: Out,
    sums: Out,
    zeros: In,
    mask: In,
    mask_stride: int,
    n: int,
    n_pre: int,
    stride: int,
    window: int,
    decay: float,
) -> None:
    """The weights that a fold would give. Folding itself would change roundings, and so spikes."""
    if not log[SAMPLE]:
        return
    steps = status[FILLED] * status[DRIVEN]
    sum_backwards(later, drives, steps, stride, decay)
    for i in range(n_pre):
        own_kicks = offset(kicks, i * window)
        list_kicks(kicked, own_kicks, steps)
        add_rows(sums, zeros, later, stride, own_kicks, kicked, n)
        row = offset(doubles_at(log[SAMPLE]), i * n)
        for j in range(0, n, LANES):
            learns, rest = (
                load_doubles(mask, i * mask_stride + j),
                load_doubles(low, i * stride + j),
            )
            change = fma(learns, load_doubles(sums, j), rest)
            store(row, j, load_doubles(high, i * stride + j) + change)


@Kernel
def redirect_sample(own_log: Out, log: In, sample: InOut) -> None:
    """Has a part of a matrix sampled into a block, whenever the whole is due."""
    own_log[SAMPLE] = address_of(sample) if log[SAMPLE] else 0


@Kernel
def sample_factored(
    log: InOut,
    decoders_log: In,
    high: In,
    low: In,
    stride: int,
    encoders: In,
    n_dimensions: int,
    input_stride: int,
    dimension_stride: int,
    n: int,
    n_pre: int,
) -> None:
    """`high + low + encoders @ decoders`, with one row for each input."""
    if not log[SAMPLE]:
        return
    encoder_stride = (n + LANES - 1) // LANES * LANES
    for i in range(n_pre):
        row = offset(doubles_at(log[SAMPLE]), i * n)
        decoders = offset(doubles_at(decoders_log[SAMPLE]), i * input_stride)
        for j in range(0, n, LANES):
            change = load_doubles(low, i * stride + j)
            for d in range(n_dimensions):
                encoder = load(encoders, d * encoder_stride + j)
                change = fma(decoders[d * dimension_stride], encoder, change)
            store(row, j, load_doubles(high, i * stride + j) + change)
