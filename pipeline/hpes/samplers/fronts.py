"""Trade-offs between objectives, judged by the volume that a set of points dominates.

That hypervolume is the mean, over rays from a corner behind the front, of how far the points reach
along each ray, to the power of the number of objectives. So one formula serves any number of them.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from hpes.goal import non_dominated

type Array = NDArray[np.float64]

RAYS = 48

CORNER = 2.0
"""Where the rays start, in scaled costs. Lying beyond 1, it gives the front's ends a volume too."""

OUTLIER = 100.0
"""A front's end counts as at most this many times as far from the best as the front's middle."""

FAR = 1e6


def scaled(costs: Array, contenders: Array) -> Array:
    """Each cost on a scale where the front of the `contenders` runs from 0 to 1. With a single
    objective, 0 is their best and 1 their median.

    Beyond a front's middle the scale turns logarithmic. Costs such as spikes grow by multiplying,
    and on an even scale their far end would leave the rest of the front no room.
    """
    costs, contenders = costs / 2, contenders / 2  # so that the largest floats have a difference
    front = np.sort(contenders[non_dominated(list(map(tuple, contenders.tolist())))], axis=0)
    best = front[0]
    with np.errstate(over="ignore"):
        span, middle = front[-1] - best, front[(len(front) - 1) // 2] - best
        span = np.where(middle > 0, np.minimum(span, OUTLIER * middle), span)
        # A front of one point has no span, so the middle of the other points stands in for it.
        for others in (contenders, costs):
            gaps = np.sort(np.abs(others - best), axis=0)
            span = np.where(span > 0, span, gaps[len(gaps) // 2])
        span = np.where(span > 0, span, np.where(gaps[-1] > 0, gaps[-1], 1))
        even = np.clip((costs - best) / span, -FAR, FAR)
    if len(best) == 1:
        return even
    bend = span / np.where(middle > 0, middle, span)
    return np.arcsinh(even * bend) / np.arcsinh(bend)


def volumes(costs: Array) -> Array:
    """For scaled costs, the last axis of which is the objectives: the volume along each ray."""
    rays = _rays(costs.shape[-1])
    room = np.maximum(CORNER - costs, 0)
    reach = functools.reduce(np.minimum, (room[..., [i]] / ray for i, ray in enumerate(rays)))
    return reach ** len(rays)


def best_first(costs: Array, count: int) -> list[int]:
    """The indices of scaled costs. Up to `count` come first for adding most to the volume of those
    before them, which spreads them along the front. The rest follow by their nearness to it."""
    own = volumes(costs)
    covered, chosen = np.zeros(RAYS), list[int]()
    while len(chosen) < count:
        gains = np.maximum(own - covered, 0).sum(axis=1).round(9)
        if not gains.any():
            break
        chosen.append(int(gains.argmax()))
        covered = np.maximum(covered, own[chosen[-1]])
    nearness = (own / np.maximum(own.max(axis=0), 1e-12)).max(axis=1).round(9)
    return list(dict.fromkeys([*chosen, *np.lexsort([costs.sum(axis=1), -nearness]).tolist()]))


@functools.cache
def _rays(objectives: int) -> Array:
    """A unit vector in each column."""
    if objectives == 2:
        angles = (np.arange(RAYS) + 0.5) / RAYS * np.pi / 2
        return np.array([np.cos(angles), np.sin(angles)])
    rays = np.abs(np.random.default_rng(0).standard_normal((objectives, RAYS)))
    return rays / np.linalg.norm(rays, axis=0)
