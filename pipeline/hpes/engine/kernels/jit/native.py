"""What kernels need beyond arithmetic: addresses, atomic operations and calls to C."""

from typing import Any

from llvmlite import ir
from numba import types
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
