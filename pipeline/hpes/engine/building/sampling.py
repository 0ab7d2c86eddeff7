"""The numbers that Nengo would draw, drawn sooner."""

import sys
from collections import deque
from typing import Any

import numpy as np

_bit_generators: deque[np.random.MT19937] = deque(maxlen=4)


class _RandomState(np.random.RandomState):
    def shuffle(self, x: Any) -> None:
        """NumPy swaps the rows of a matrix one by one in Python, but a vector's elements in C."""
        if type(x) is np.ndarray and x.ndim > 1 and x.flags.writeable:
            order = np.arange(len(x))
            super().shuffle(order)
            x[...] = x.take(order, axis=0)
        else:
            super().shuffle(x)


def random_state(seed: int) -> np.random.RandomState:
    """`np.random.RandomState(seed)`, which takes 0.2 ms to gather entropy that it then discards.

    This seeds an earlier bit generator anew, if nothing refers to it any more.
    """
    for bits in list(_bit_generators):
        if sys.getrefcount(bits) <= 3:  # the queue, its copy and `bits`
            break
    else:
        _bit_generators.append(bits := np.random.MT19937(0))
    generator = _RandomState(bits)
    generator.seed(seed)
    return generator
