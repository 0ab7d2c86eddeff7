"""Declares kernels.

Every kernel is compiled to take a single pointer to its arguments, 8 bytes each. A step is then a
table of (kernel, arguments) addresses, and no model needs any compilation of its own.
"""

import ctypes
import os
import struct
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from hpes.engine.kernels.jit import cache
lazy from hpes.engine.kernels.jit.codegen import object_code

# A pointer argument's annotation tells the optimiser what the kernel does to its memory.
In = Annotated[Any, "reads"]
Out = Annotated[Any, "overwrites"]
InOut = Annotated[Any, "reads and writes"]

KERNELS: list[Kernel] = []

_WithoutGil = ctypes.CFUNCTYPE(None, ctypes.c_char_p)
_WithGil = ctypes.PYFUNCTYPE(None, ctypes.c_char_p)  # which raises what Python calls have raised
_loading = threading.Lock()
os.register_at_fork(  # a child must not inherit a lock that another thread holds
    before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release
)


def inline[F: Callable[..., Any]](function: F) -> F:
    """Marks a function that kernels call. They can also call each other."""
    vars(function)["body"] = function
    return function


class Kernel:
    """Decorates a function of pointers and numbers, which neither allocates nor raises.

    It is compiled once for each precision. Called with contiguous arrays for its pointers, it runs
    without the global interpreter lock.
    """

    def __init__(self, function: Any) -> None:
        self.body, self.name = function, function.__name__
        self.roles = [role for name, role in function.__annotations__.items() if name != "return"]
        self.pointers, self.inputs = self._positions(In, Out, InOut), self._positions(In)
        self.reads, self.writes = self._positions(In, InOut), self._positions(Out, InOut)
        self.pack = struct.Struct("".join("d" if r is float else "q" for r in self.roles)).pack
        self._addresses: dict[str, int] = {}
        KERNELS.append(self)

    def __call__(self, *arguments: Any) -> None:
        self.bound(*arguments)()

    def bound(self, *arguments: Any, holds_gil: bool = False) -> Callable[[], None]:
        """A call that can be repeated cheaply, for as long as the caller keeps the arrays."""
        values, codes = list(arguments), ""
        for position in self.pointers:
            array: np.ndarray = values[position]
            values[position], codes = array.ctypes.data, codes + array.dtype.char
        function = (_WithGil if holds_gil else _WithoutGil)(self.address(codes))
        return partial(function, self.pack(*values))

    def address(self, codes: str) -> int:
        """Where the machine code is, for pointers to the NumPy types in `codes`, one a pointer."""
        if codes not in self._addresses:
            with _loading:
                if codes not in self._addresses:
                    self._addresses[codes] = self._load(codes)
        return self._addresses[codes]

    @property
    def prefix(self) -> str:
        """How the names of its entries in the cache start. The codes of the types follow."""
        return f"{self.name}-{cache.version(Path(self.body.__code__.co_filename))}-"

    def _load(self, codes: str) -> int:
        name = self.prefix + codes
        if (code := cache.read(name)) is None:
            pointers = dict(zip(self.pointers, codes, strict=True))
            kinds = [pointers.get(position, role) for position, role in enumerate(self.roles)]
            code = object_code(self.body, kinds, name)
            cache.write(name, code)
        return cache.load(name, code)

    def _positions(self, *roles: Any) -> tuple[int, ...]:
        return tuple(i for i, role in enumerate(self.roles) if role in roles)


def load_cached() -> None:
    """Loads every kernel that has been compiled before."""
    names = cache.names()
    for kernel in KERNELS:
        prefix = kernel.prefix
        for name in names:
            if name.startswith(prefix):
                kernel.address(name.removeprefix(prefix))
