"""Orders an ensemble's neurons so that the fewest products are needed."""

import math
from typing import Any

from hpes.engine.building.kernels.strips import STRIP
from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.jit.kernel import In, Kernel, Out, inline
lazy from hpes.engine.kernels.jit.simd import offset

GROUPING_EFFORT = 512
"""Of neurons × dimensions, the most that are compared to fill one group."""


@inline
def _sort(order: Any, keys: Any, stride: int, n: int) -> None:
    """Shell's sort of the numbers below `n`, by `keys[i stride]`."""
    for i in range(n):
        order[i] = i
    gap = n
    while gap > 1:
        gap = gap // 3 | 1
        for k in range(gap, n):
            i, at = order[k], k
            while at >= gap and keys[order[at - gap] * stride] > keys[i * stride]:
                order[at] = order[at - gap]
                at -= gap
            order[at] = i


@inline
def _distance(lines: Any, i: int, j: int, dimensions: int) -> float:
    """How far apart two neurons' thresholds lie, squared, on average over the unit ball."""
    a, b, turn = offset(lines, i * (dimensions + 1)), offset(lines, j * (dimensions + 1)), 0.0
    for d in range(dimensions):
        turn += (a[d] - b[d]) ** 2
    return turn / (dimensions + 2) + (a[dimensions] - b[dimensions]) ** 2


@inline
def _group(columns: Any, order: Any, lines: Any, n: int, dimensions: int) -> None:
    """Gives each neuron a column, so that the neurons of a group tend to be silent together.

    A row of `lines` is a neuron's unit encoder and its intercept, by which `order` is sorted. The
    first neuron that has no column yet takes the nearest of those that follow it.
    """
    members, distances = offset(order, n), offset(lines, n * (dimensions + 1))
    for i in range(n):
        columns[i] = -1
    intercepts, stride, first = offset(lines, dimensions), dimensions + 1, 0
    for column in range(0, n, LANES):
        while columns[order[first]] >= 0:
            first += 1
        leader, tried = order[first], 0
        for k in range(first, n):
            i = order[k]
            if columns[i] >= 0:
                continue
            gap = intercepts[i * stride] - intercepts[leader * stride]
            is_too_far = gap * gap >= distances[LANES - 1]
            if tried >= LANES and (is_too_far or tried * dimensions > GROUPING_EFFORT):
                break
            distance, at = _distance(lines, leader, i, dimensions), min(tried, LANES)
            while at > 0 and distances[at - 1] > distance:
                distances[at], members[at] = distances[at - 1], members[at - 1]
                at -= 1
            distances[at], members[at] = distance, i
            tried += 1
        for lane in range(min(tried, LANES)):
            columns[members[lane]] = column + lane


@Kernel
def arrange(
    tuning: Out,
    columns: Out,
    order: Out,
    lines: Out,
    encoders: In,
    gain: In,
    bias: In,
    threshold: float,
    radius: float,
    n: int,
    dimensions: int,
) -> None:
    """Gives each neuron a column, and lays out its encoder, gain and bias by strips.

    Those that fire least come first, since a column is multiplied by those after it. `order` and
    `lines` are scratch, with LANES + 1 elements to spare.
    """
    for i in range(n):
        line, squares = offset(lines, i * (dimensions + 1)), 1e-100
        for d in range(dimensions):
            line[d] = encoders[i * dimensions + d] * gain[i]
            squares += line[d] ** 2
        line[dimensions], scale = (bias[i] - threshold) / radius, 1.0 / math.sqrt(squares)
        for d in range(dimensions + 1):
            line[d] *= scale
    _sort(order, offset(lines, dimensions), dimensions + 1, n)
    _group(columns, order, lines, n, dimensions)
    for i in range(n):
        strip, lane = divmod(columns[i], STRIP)
        column = offset(tuning, strip * STRIP * (dimensions + 2) + lane)
        for d in range(dimensions):
            column[d * STRIP] = encoders[i * dimensions + d]
        column[dimensions * STRIP], column[(dimensions + 1) * STRIP] = gain[i], bias[i]
