"""Evaluates a simple function at every point at once, if nobody could tell the difference.

A copy of the function is run that can reach only numbers, NumPy's arithmetic and other such
copies. It therefore has no state, chance or side effect, and anything else that it tries raises.
"""

from collections.abc import Iterator
from dis import opmap
from inspect import getattr_static
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, NoneType
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

POINTS_A_CALL = 32
"""A call with a batch costs as much as this many plain ones, and each branch taken needs one."""

_NUMBERS = {bool, int, float, np.bool_, np.int64, np.float64}
_METHODS = {FunctionType, classmethod, staticmethod}
_UFUNCS = [value for value in vars(np).values() if type(value) is np.ufunc]
_HARMLESS = set(map(id, [*_UFUNCS, abs, min, max, len, sum, range, zip, enumerate]))
_FORBIDDEN = {
    *(
        opmap[f"{act}_{what}"]
        for act in ("STORE", "DELETE")
        for what in ("GLOBAL", "DEREF", "ATTR")
    ),
    opmap["IMPORT_NAME"],
    opmap["PUSH_EXC_INFO"],  # a handler could hide a refusal
    opmap["IS_OP"],  # a stand-in is not what it stands for
}


def traced(function: Any, points: np.ndarray, size: int) -> np.ndarray | None:
    """The function's `size` values at each point, or None if it must be called for each."""
    values, groups = np.empty((len(points), size)), [np.arange(len(points))]
    try:
        copy = _isolated(function)
        with np.errstate(all="raise"):  # plain calls give the warnings
            for _ in range(len(points) // POINTS_A_CALL):
                rows = groups.pop()
                try:
                    values[rows] = _columns(copy(_Batch(points[rows])), len(rows))
                except _Branch as branch:
                    groups += rows[branch.taken], rows[~branch.taken]
                if not groups:
                    return values
    except Exception:  # if the fault is the function's own, a plain call raises it again
        return None
    return None


def _columns(result: Any, count: int) -> np.ndarray:
    if type(result) in (list, tuple):
        parts = [_array(part) if type(part) in (list, tuple) else part for part in result]
        return np.hstack([_columns(part, count) for part in parts])
    values = result._values if type(result) is _Batch else np.asarray(result)[None]
    if values.ndim > 2 or values.dtype.kind not in "biuf":
        _refuse()
    return np.broadcast_to(values.reshape(len(values), -1), (count, values[0].size))


def _refuse(*arguments: Any, **options: Any) -> NoReturn:
    raise TypeError("This needs a plain call")


class _Branch(Exception):
    def __init__(self, taken: np.ndarray) -> None:
        self.taken = taken


class _Batch(NDArrayOperatorsMixin):
    """Acts as one point's number or array, and holds it for every point along a first axis."""

    __array__ = __array_function__ = __hash__ = __repr__ = _refuse

    def __init__(self, values: np.ndarray) -> None:
        self._values = values

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, out: Any = None) -> Any:
        rebinds = out and type(out[0]) is _Batch and out[0] is inputs[0] and not _rank(out[0])
        if method != "__call__" or ufunc.nout != 1 or (out and not rebinds):
            _refuse()
        if ufunc.signature:
            return _dot(*inputs) if ufunc is np.matmul else _refuse()
        rank = max(map(_rank, inputs))
        operands = [_with_rank(each, rank) for each in inputs]
        if ufunc is np.power and np.result_type(operands[0]).kind == "b":
            _refuse()  # `**` gives a plain array of them another type
        return _Batch(ufunc(*operands))

    def __getitem__(self, index: Any) -> _Batch:
        return _Batch(self._values[:, index]) if type(index) in (int, slice) else _refuse()

    def __len__(self) -> int:
        return self._values.shape[1]

    def __iter__(self) -> Iterator[_Batch]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        taken = self._values.reshape(len(self._values)) != 0
        if 0 < np.count_nonzero(taken) < len(taken):
            raise _Branch(taken)
        return bool(taken[0])


def _rank(value: Any) -> int:
    if type(value) is _Batch:
        return value._values.ndim - 1
    if type(value) is np.ndarray:
        return value.ndim
    return 0 if type(value) in _NUMBERS else _refuse()


def _with_rank(value: Any, rank: int) -> Any:
    if type(value) is not _Batch:
        return value
    return value._values[:, *[None] * (rank - _rank(value))]


def _dot(left: Any, right: Any) -> Any:
    if _Batch not in (type(left), type(right)):
        return np.dot(left, right)
    products: dict[tuple[int, int], Any] = {(1, 1): np.vecdot, (2, 1): np.matvec, (1, 2): np.vecmat}
    operands = [getattr(each, "_values", each) for each in (left, right)]
    if any(each.dtype.kind == "c" for each in operands):  # which those would conjugate
        _refuse()
    return _Batch(products[_rank(left), _rank(right)](*operands))


def _array(parts: Any) -> Any:
    batches = [part._values for part in parts if type(part) is _Batch]
    if not batches:
        return np.array(parts)
    whole = [getattr(part, "_values", part) for part in parts]
    if type(parts) is _Batch or len(set(map(_rank, parts))) > 1:
        _refuse()
    return _Batch(np.stack(np.broadcast_arrays(*whole), axis=1))


_REPLACED = {id(np.dot): _dot, id(np.array): _array}


def _isolated(value: Any) -> Any:
    """A stand-in through which nothing can be changed, and nothing that changes can be read."""
    kind = type(value)
    if kind in _NUMBERS or kind in (NoneType, str) or id(value) in _HARMLESS:
        return value
    if kind is tuple:
        return tuple(map(_isolated, value))
    if kind is np.ndarray and value.dtype.kind in "biuf":
        return np.broadcast_to(value, value.shape)  # which is read-only
    if kind is MethodType:
        return MethodType(_isolated(value.__func__), _isolated(value.__self__))
    if kind is FunctionType:
        cells = tuple(CellType(_isolated(cell.cell_contents)) for cell in value.__closure__ or ())
        code, defaults = _checked(value.__code__), _isolated(value.__defaults__)
        return FunctionType(code, _Globals(value), None, defaults, cells)
    return _REPLACED.get(id(value)) or _Attributes(value)


def _checked(code: CodeType) -> CodeType:
    if _FORBIDDEN.intersection(code.co_code[::2]) or any(map(_leads_out, code.co_names)):
        _refuse()
    for constant in code.co_consts:
        if type(constant) is CodeType:
            _checked(constant)
    return code.replace()  # code of its own, since the interpreter specialises it for its globals


def _leads_out(name: str) -> bool:
    return "__" in name or name == "base"  # that of a read-only view can be written to


class _Globals(dict[str, Any]):
    def __init__(self, function: Any) -> None:
        self._function = function

    def __missing__(self, name: str) -> Any:
        function = self._function
        names = function.__globals__ if name in function.__globals__ else function.__builtins__
        return self.setdefault(name, _isolated(names[name]))


class _Attributes:
    """Stands for a module, class or object, of which only stored attributes can be read."""

    __bool__ = __eq__ = __hash__ = __repr__ = _refuse

    def __init__(self, obj: Any) -> None:
        self._obj = obj

    def __getattribute__(self, name: str) -> Any:
        obj = object.__getattribute__(self, "_obj")
        lookup = type(obj).__getattribute__
        if not any(lookup is kind.__getattribute__ for kind in (object, type, ModuleType)):
            _refuse()
        if type(obj) is ModuleType:
            return _isolated(vars(obj)[name])
        stored = getattr_static(obj, name)
        if type(stored) in _METHODS or not hasattr(type(stored), "__get__"):
            return _isolated(getattr(obj, name))
        return _refuse()
