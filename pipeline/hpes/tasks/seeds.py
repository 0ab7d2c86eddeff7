"""Named random streams from one root seed.

What a stream yields depends on the root and its name alone. Two runs with the same root share
their neurons and input, whatever rule they learn with and whatever else they draw.
"""

import zlib

import numpy as np


def stream(seed: int, name: str) -> np.random.Generator:
    """The random numbers called `name` under the root `seed`."""
    return np.random.default_rng([zlib.crc32(name.encode()), seed])


def nengo_seed(seed: int, name: str) -> int:
    """A seed for the Nengo object called `name`."""
    return int(stream(seed, name).integers(2**31 - 1))
