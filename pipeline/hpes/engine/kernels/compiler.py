"""Compiles kernels to cached machine code, and holds the one loop that calls them.

Every kernel is compiled to take a single pointer to its arguments, 8 bytes each. A step is then a
table of (kernel, arguments) addresses, and no model needs any compilation of its own.
"""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Annotated, Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

# A pointer argument's annotation tells the optimiser what the kernel does to its memory.
In = Annotated[Any, "reads"]
Out = Annotated[Any, "overwrites"]
InOut = Annotated[Any, "reads and writes"]

inline = numba.njit(forceinline=True, error_model="numpy", no_cpython_wrapper=True, _nrt=False)
"""Marks a function that kernels call."""


class Kernel:
    """Decorates a function of pointers and numbers. It is compiled once for each precision."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.name = function.__name__
        self.body, self._source = inline(function), Path(inspect.getfile(function))
        parameters = inspect.signature(function).parameters.values()
        self.roles = [parameter.annotation for parameter in parameters]
        self._compiled: dict[str, Any] = {}

    def address(self, codes: str) -> int:
        """Where the machine code is, for pointers to the NumPy types in `codes`, one a pointer."""
        if codes not in self._compiled:
            pointers = (types.CPointer(numba.from_dtype(np.dtype(code))) for code in codes)
            numbers = {int: types.int64, float: types.float64}
            arguments = types.Tuple([numbers.get(role) or next(pointers) for role in self.roles])
            entry = _named(_entry, f"{self.name}_{codes}", self._source, body=self.body)
            signature = types.void(types.CPointer(arguments))
            compile_entry = numba.cfunc(signature, cache=True, error_model="numpy", _nrt=False)
            self._compiled[codes] = compile_entry(entry)
        return self._compiled[codes].address


@cache
def loop() -> Callable[[int, int, int], None]:
    """`run(table, length, steps)`, which walks the table at that address `steps` times."""
    signature = (types.int64,) * 3
    run = numba.njit(signature, cache=True)(_named(_run, "run", Path(__file__)))
    return run.get_overload(signature)  # skips the choice of a signature at each call


body: Any  # each copy of `_entry` has its own


def _entry(arguments: Any) -> None:
    body(*arguments[0])  # noqa: F821


def _run(table: int, length: int, steps: int) -> None:
    for _ in range(steps):
        for row in range(length):
            _call(table, row)


@intrinsic
def _call(typing: Any, table: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = ir.IntType(8).as_pointer()
        function = ir.FunctionType(ir.VoidType(), [pointer]).as_pointer()
        rows = builder.inttoptr(values[0], ir.LiteralStructType([function, pointer]).as_pointer())
        entry = builder.load(builder.gep(rows, [values[1]]))
        builder.call(builder.extract_value(entry, 0), [builder.extract_value(entry, 1)])
        return context.get_dummy_value()

    return types.void(types.int64, types.int64), generate


def _named(function: Any, name: str, source: Path, **names: Any) -> Any:
    """A copy of `function` that Numba caches under its own name.

    Numba notices changes to one file alone, so the name holds a hash of every kernel's source. One
    signature to a name also keeps processes that compile at once from mixing up cache entries.
    """
    copy = FunctionType(function.__code__, function.__globals__ | names)
    copy.__qualname__ = f"{name}_{_source_hash(source)}"
    return copy


@cache
def _source_hash(source: Path) -> str:
    sources = sorted({source, *Path(__file__).parent.glob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
