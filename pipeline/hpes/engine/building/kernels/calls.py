"""Lists of kernel calls, which run without returning to the interpreter in between."""

import struct
from typing import Any

import numpy as np

from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.jit.kernel import InOut, Kernel
lazy from hpes.engine.kernels.jit.native import address_of, call_kernel
lazy from hpes.engine.kernels.jit.simd import offset

_header = struct.Struct("qqq").pack


def call(kernel: Kernel, codes: str, relative: int, *arguments: Any) -> bytes:
    """One call, with pointers to the NumPy types in `codes`.

    The first `relative` arguments are indices into the memory that `run` is given, and the other
    pointers are addresses.
    """
    return _header(kernel.address(codes), relative, len(arguments)) + kernel.pack(*arguments)


def run(calls: bytes, memory: np.ndarray) -> None:
    """Makes calls that have been joined together."""
    words = np.frombuffer(bytearray(calls), np.int64)
    _run(words, memory, len(words))


def new_memory(size: int) -> np.ndarray:
    """Starts on a cache line, so that no register's load spans two."""
    memory = np.empty(size + LANES)
    return memory[-memory.ctypes.data // memory.itemsize % LANES :]


@Kernel
def _run(words: InOut, memory: InOut, length: int) -> None:
    at = 0
    while at < length:
        arguments = offset(words, at + 3)
        for i in range(words[at + 1]):
            arguments[i] = address_of(offset(memory, arguments[i]))
        call_kernel(words[at], address_of(arguments))
        at += 3 + words[at + 2]
