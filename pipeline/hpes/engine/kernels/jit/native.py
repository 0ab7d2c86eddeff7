"""What kernels need beyond arithmetic: addresses, atomic operations and calls to C."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_I64 = ir.IntType(64)


def _pointer_to(element: Any) -> Any:
    @intrinsic
    def pointer_at(typing: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.inttoptr(values[0], context.get_value_type(signature.return_type))

        return types.CPointer(element)(types.int64), generate

    return pointer_at


doubles_at, integers_at = _pointer_to(types.float64), _pointer_to(types.int64)


@intrinsic
def call_kernel(typing: Any, kernel: Any, arguments: Any) -> Any:
    """Calls the kernel at one address with the arguments at another."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function = ir.FunctionType(ir.VoidType(), [_I64]).as_pointer()
        builder.call(builder.inttoptr(values[0], function), values[1:])
        return context.get_dummy_value()

    return types.void(types.int64, types.int64), generate


@intrinsic
def call_for_double(typing: Any, function: Any, argument: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [_I64]).as_pointer()
        return builder.call(builder.inttoptr(values[0], kind), values[1:])

    return types.float64(types.int64, types.int64), generate


@intrinsic
def address_of(typing: Any, pointer: Any) -> Any:
    return types.int64(pointer), lambda _, builder, __, at: builder.ptrtoint(at[0], _I64)


@intrinsic
def atomic_load(typing: Any, pointer: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(builder.gep(values[0], values[1:]), "acquire", 8)

    return types.int64(pointer, types.int64), generate


def _atomic(operation: str) -> Any:
    @intrinsic
    def update(typing: Any, pointer: Any, index: Any, value: Any) -> Any:
        """Combines `pointer[index]` with `value`, and returns what it was before."""

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            slot = builder.gep(values[0], values[1:2])
            return builder.atomic_rmw(operation, slot, values[2], "acq_rel")

        return types.int64(pointer, types.int64, types.int64), generate

    return update


atomic_add, atomic_max, atomic_swap = _atomic("add"), _atomic("max"), _atomic("xchg")


@intrinsic
def nanoseconds(typing: Any) -> Any:
    """`time.perf_counter_ns()`"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        slot = cgutils.alloca_once(builder, _I64)
        kind = ir.FunctionType(ir.IntType(32), [slot.type])
        read = cgutils.get_or_insert_function(builder.module, kind, "PyTime_PerfCounterRaw")
        builder.call(read, [slot])
        return builder.load(slot)

    return types.int64(), generate


@intrinsic
def preemptions(typing: Any) -> Any:
    """`resource.getrusage(RUSAGE_SELF).ru_nivcsw`, which is the last of that struct's 18 words."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        usage, integer = cgutils.alloca_once(builder, _I64, size=18), ir.IntType(32)
        kind = ir.FunctionType(integer, [integer, usage.type])
        read = cgutils.get_or_insert_function(builder.module, kind, "getrusage")
        builder.call(read, [integer(0), usage])
        return builder.load(builder.gep(usage, [_I64(17)]))

    return types.int64(), generate


def _c_function(name: str, result: Any, *arguments: Any) -> Any:
    return types.ExternalFunction(name, result(*arguments))


lgamma = _c_function("lgamma", types.float64, types.float64)
sched_yield = _c_function("sched_yield", types.int32)
usleep = _c_function("usleep", types.int32, types.uint32)

_OBJECT = types.int64  # a Python object, by its address
Py_DecRef = _c_function("Py_DecRef", types.void, _OBJECT)
PyErr_Clear = _c_function("PyErr_Clear", types.void)
PyErr_ExceptionMatches = _c_function("PyErr_ExceptionMatches", types.int32, _OBJECT)
PyErr_Occurred = _c_function("PyErr_Occurred", _OBJECT)
PyFloat_AsDouble = _c_function("PyFloat_AsDouble", types.float64, _OBJECT)
PyFloat_FromDouble = _c_function("PyFloat_FromDouble", _OBJECT, types.float64)
PyObject_CallNoArgs = _c_function("PyObject_CallNoArgs", _OBJECT, _OBJECT)
PyObject_CallOneArg = _c_function("PyObject_CallOneArg", _OBJECT, _OBJECT, _OBJECT)
PyObject_Type = _c_function("PyObject_Type", _OBJECT, _OBJECT)
PyObject_Vectorcall = _c_function("PyObject_Vectorcall", _OBJECT, *[types.int64] * 4)
PySequence_GetItem = _c_function("PySequence_GetItem", _OBJECT, _OBJECT, types.int64)
PySequence_Size = _c_function("PySequence_Size", types.int64, _OBJECT)
