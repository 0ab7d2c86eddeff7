"""Calls to Python from inside the compiled loop, which holds the global interpreter lock.

Objects are passed as their addresses. After an exception the loop returns, and Python raises it.
"""

import math

import numpy as np

from hpes.engine.internals import ARRAY_FIELDS
from hpes.engine.kernels.jit.kernel import In, InOut, Kernel, inline
from hpes.engine.kernels.loop import FAILED, NEXT_ROW, SYNC
lazy from hpes.engine.kernels.jit.native import (
    Py_DecRef,
    PyErr_Clear,
    PyErr_ExceptionMatches,
    PyErr_Occurred,
    PyFloat_AsDouble,
    PyFloat_FromDouble,
    PyObject_CallNoArgs,
    PyObject_CallOneArg,
    PyObject_Type,
    PyObject_Vectorcall,
    PySequence_GetItem,
    PySequence_Size,
    address_of,
    call_kernel,
    doubles_at,
    integers_at,
)

_NUMBERS = float, np.float64, int, bool, np.bool_, np.int64, np.int32, np.float32
CONSTANTS = *_NUMBERS, list, tuple, np.ndarray, np.dtype(float), KeyboardInterrupt
LIST, TUPLE, ARRAY, FLOAT64, INTERRUPT = range(len(_NUMBERS), len(CONSTANTS))

# The slots of `call`. Those that a function has no use for are 0.
(
    FUNCTION,
    COPY_INPUT,  # makes the function's own copy of x
    STORE,  # takes any other result than finite floats that fit the output, and may raise
    NATIVE,  # the function as a kernel that takes `call`, if Numba has compiled it
    IS_STAGED,  # set by NATIVE
    TIME,  # this and the next three are addresses of float64 values
    INPUT,
    STAGED,  # where a result waits until it has been checked
    OUTPUT,
    N_INPUTS,
    N_OUTPUTS,
    ARGUMENTS,  # two slots
) = range(12)
CALL_SLOTS = ARGUMENTS + 2


@Kernel
def call_python(control: InOut, call: InOut, constants: In, row: int) -> None:
    """Calls a function. After an error the step goes on from the next row; after Ctrl-C, this."""
    if call[NATIVE]:
        call_kernel(call[NATIVE], address_of(call))
        if call[IS_STAGED] and _commit(call):
            return  # otherwise Python calls it again, to find out what is wrong

    if not _sync(control):
        control[FAILED], control[NEXT_ROW] = 1, row
    elif not _call(call, constants):
        control[FAILED], control[NEXT_ROW] = 1, row
        control[NEXT_ROW] += not PyErr_ExceptionMatches(constants[INTERRUPT])
    elif not _sync(control):
        control[FAILED], control[NEXT_ROW] = 1, row + 1


@inline
def _sync(control: In) -> bool:
    return not control[SYNC] or _discard(PyObject_CallNoArgs(control[SYNC]))


@inline
def _discard(result: int) -> bool:
    """Whether the call that gave it succeeded."""
    Py_DecRef(result)
    return result != 0


@inline
def _call(call: InOut, constants: In) -> bool:
    count, value = 0, 0
    if call[TIME]:
        call[ARGUMENTS], count = PyFloat_FromDouble(doubles_at(call[TIME])[0]), 1
    if call[COPY_INPUT]:
        call[ARGUMENTS + count] = PyObject_CallNoArgs(call[COPY_INPUT])
        count += 1
    if not PyErr_Occurred():
        value = PyObject_Vectorcall(call[FUNCTION], address_of(call) + 8 * ARGUMENTS, count, 0)
    for k in range(count):
        Py_DecRef(call[ARGUMENTS + k])
    if not value:
        return False

    is_stored = not call[STORE] or (_stage(call, value, constants) and _commit(call))
    is_stored = is_stored or _discard(PyObject_CallOneArg(call[STORE], value))
    Py_DecRef(value)
    return is_stored


@inline
def _stage(call: In, value: int, constants: In) -> bool:
    """Unpacks the usual results: a number, and a list, tuple or array of the right length."""
    staged, n, kind = doubles_at(call[STAGED]), call[N_OUTPUTS], _type(value)
    if kind == constants[ARRAY]:
        fields = integers_at(value + ARRAY_FIELDS)
        rank = fields[1] & 0xFFFFFFFF
        if fields[5] != constants[FLOAT64] or rank > 1 or (rank and integers_at(fields[2])[0] != n):
            return False
        data, stride = fields[0], integers_at(fields[3])[0] if rank else 0
        for j in range(n):
            staged[j] = doubles_at(data + j * stride)[0]
    elif kind == constants[LIST] or kind == constants[TUPLE]:
        if PySequence_Size(value) != n:
            return False
        for j in range(n):
            item = PySequence_GetItem(value, j)
            staged[j] = _number(item, constants)
            Py_DecRef(item)
    else:
        number = _number(value, constants)
        for j in range(n):
            staged[j] = number
    return n > 0


@inline
def _number(value: int, constants: In) -> float:
    """NaN for anything else."""
    kind, index = _type(value), 0
    while index < LIST and kind != constants[index]:
        index += 1
    if index == LIST:
        return math.nan
    number = PyFloat_AsDouble(value)
    if number == -1 and PyErr_Occurred():
        PyErr_Clear()
        return math.nan
    return number


@inline
def _type(value: int) -> int:
    kind = PyObject_Type(value)
    Py_DecRef(kind)
    return kind


@inline
def _commit(call: In) -> bool:
    """Copies the staged result to the output, if it is finite."""
    staged, output, is_finite = doubles_at(call[STAGED]), doubles_at(call[OUTPUT]), True
    for j in range(call[N_OUTPUTS]):
        is_finite &= abs(staged[j]) < math.inf
    if is_finite:
        for j in range(call[N_OUTPUTS]):
            output[j] = staged[j]
    return is_finite
