"""SIMD registers for Numba, as LLVM's portable vector types.

Numba's own vectoriser guards each loop with alias checks and ends it with a scalar remainder, which
cost more than the arithmetic at the size of an ensemble. LLVM maps these 64-byte vectors to
whatever the processor has. Arithmetic and comparison use Python's operators, and a number beside a
vector stands for every lane.

Each intrinsic returns its signature and a function that emits its LLVM code, as Numba requires.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from hpes.engine.kernels.jit import LANES, VECTOR_BYTES

_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    """Several floats in one register or, with a boolean `dtype`, the result of comparing them."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


_DOUBLES = Vector(types.float64, LANES)


def registers_of(dtype: Any) -> Vector:
    return Vector(dtype, VECTOR_BYTES * 8 // dtype.bitwidth)


def repeated(builder: Any, scalar: Any, count: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, count), ir.Undefined)
    first = builder.insert_element(empty, scalar, _I32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_I32, count), None))


def _vector_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def _as_vectors(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    vector = _vector_among(*kinds)
    return [
        value
        if isinstance(kind, Vector)
        else repeated(builder, context.cast(builder, value, kind, vector.dtype), vector.count)
        for kind, value in zip(kinds, values, strict=True)
    ]


def call_llvm(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    bits = 64 if kind.element == ir.DoubleType() else 32
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    full_name = f"llvm.{name}.v{kind.count}f{bits}"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, full_name), vectors
    )


def register_at(builder: Any, pointer: Any, index: Any, count: int) -> Any:
    element = pointer.type.pointee
    at = builder.gep(pointer, [index])
    return builder.bitcast(at, ir.VectorType(element, count).as_pointer())


def _define(function: Any, emit: Any, *, arity: int = 2, compares: bool = False) -> None:
    def result(*kinds: Any) -> Any:
        vector = _vector_among(*kinds)
        return Vector(types.boolean, vector.count) if vector and compares else vector

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_as_vectors(context, builder, signature.args, values))

    typer = (lambda a: result(a)) if arity == 1 else (lambda a, b: result(a, b))
    type_callable(function)(lambda context: typer)
    pairs = [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)]
    for kinds in [(Vector,)] if arity == 1 else pairs:
        lower_builtin(function, *kinds)(generate)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(operator.lt, lambda builder, a, b: builder.fcmp_ordered("<", a, b), compares=True)
_define(operator.gt, lambda builder, a, b: builder.fcmp_ordered(">", a, b), compares=True)
_define(operator.ge, lambda builder, a, b: builder.fcmp_ordered(">=", a, b), compares=True)
_define(operator.ne, lambda builder, a, b: builder.fcmp_unordered("!=", a, b), compares=True)
_define(abs, lambda builder, a: call_llvm(builder, "fabs", a), arity=1)


@intrinsic
def lanes(typing: Any, pointer: Any) -> Any:
    """How many of `pointer`'s elements fill a register."""
    return types.int64(pointer), lambda *_: _I64(registers_of(pointer.dtype).count)


@intrinsic
def load(typing: Any, pointer: Any, index: Any) -> Any:
    """A full register from `pointer[index:]`."""
    vector = registers_of(pointer.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(register_at(builder, values[0], values[1], vector.count), align=1)

    return vector(pointer, types.int64), generate


@intrinsic
def load_doubles(typing: Any, pointer: Any, index: Any) -> Any:
    """`pointer[index : index + LANES]` as float64."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loaded = builder.load(register_at(builder, values[0], values[1], LANES), align=1)
        return builder.fpext(loaded, context.get_value_type(_DOUBLES))

    return _DOUBLES(pointer, types.int64), generate


@intrinsic
def store(typing: Any, pointer: Any, index: Any, vector: Any) -> Any:
    """Writes a vector to `pointer[index:]`, rounding it to the pointer's precision."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = register_at(builder, values[0], values[1], vector.count)
        builder.store(builder.fptrunc(values[2], address.type.pointee), address, align=1)
        return context.get_dummy_value()

    return types.void(pointer, types.int64, vector), generate


@intrinsic
def prefetch(typing: Any, pointer: Any, index: Any) -> Any:
    """Starts to bring `pointer[index]` into the cache. Any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(builder.gep(values[0], values[1:]), _I8.as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read, keep, data = _I32(0), _I32(3), _I32(1)
        builder.call(function, [address, to_read, keep, data])
        return context.get_dummy_value()

    return types.void(pointer, types.int64), generate


@intrinsic
def splat(typing: Any, pointer: Any, number: Any) -> Any:
    """A full register of `number`, in the precision of `pointer`."""
    vector = registers_of(pointer.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return repeated(
            builder, context.cast(builder, values[1], number, vector.dtype), vector.count
        )

    return vector(pointer, number), generate


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, in one instruction where the processor has it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call_llvm(builder, "fmuladd", *_as_vectors(context, builder, signature.args, values))

    return _vector_among(a, b, c)(a, b, c), generate


@intrinsic
def where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes that `mask` marks, `b` in the others."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds, choices = (_DOUBLES, a, b), (None, *values[1:])
        return builder.select(values[0], *_as_vectors(context, builder, kinds, choices)[1:])

    return _DOUBLES(mask, a, b), generate


@intrinsic
def first_lanes(typing: Any, count: Any) -> Any:
    """A mask of the lanes below `count`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        numbers = ir.Constant(ir.VectorType(_I64, LANES), list(range(LANES)))
        return builder.icmp_signed("<", numbers, repeated(builder, values[0], LANES))

    return Vector(types.boolean, LANES)(types.int64), generate


@intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], _I8), _I8(0))

    return types.boolean(mask), generate


@intrinsic
def floor(typing: Any, vector: Any) -> Any:
    return vector(vector), lambda context, builder, _, values: call_llvm(builder, "floor", *values)


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums, distance = values[0], vector.count // 2
        while distance:
            partners = [lane ^ distance for lane in range(vector.count)]
            order = ir.Constant(ir.VectorType(_I32, vector.count), partners)
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, order))
            distance //= 2
        return builder.extract_element(sums, _I32(0))

    return vector.dtype(vector), generate


@intrinsic
def scaled_towards(typing: Any, vector: Any, goal: Any) -> Any:
    """`(e, 2**e * vector)`, with the latter within 2**0.59 of `goal`, for positive lanes.

    A float's bits, read as an integer, are a linear function of its logarithm to within 0.09.
    """
    result = types.UniTuple(_DOUBLES, 2)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        doubles, integers = values[0].type, ir.VectorType(_I64, LANES)
        own, other = (builder.bitcast(value, integers) for value in values)
        half, exponent_bits = (repeated(builder, _I64(n), LANES) for n in (2**51, -(2**52)))
        shift = builder.and_(builder.add(builder.sub(other, own), half), exponent_bits)
        exponent = builder.ashr(shift, repeated(builder, _I64(52), LANES))
        parts = builder.sitofp(exponent, doubles), builder.bitcast(builder.add(own, shift), doubles)
        return context.make_tuple(builder, result, parts)

    return result(_DOUBLES, _DOUBLES), generate


@intrinsic
def power_of_two(typing: Any, exponent: Any) -> Any:
    """For lanes that are whole numbers from −1022 to 1023."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        doubles = values[0].type
        # Beside 2⁵², a whole number fills the lowest bits of a float.
        biased = builder.fadd(values[0], repeated(builder, doubles.element(2.0**52 + 1023), LANES))
        bits = builder.bitcast(biased, ir.VectorType(_I64, LANES))
        return builder.bitcast(builder.shl(bits, repeated(builder, _I64(52), LANES)), doubles)

    return _DOUBLES(_DOUBLES), generate


@intrinsic
def append_lanes(typing: Any, indices: Any, count: Any, mask: Any, first: Any) -> Any:
    """Appends `first + lane` to `indices[:count]` for each marked lane, and returns the new count.

    There is no branch to mispredict: it always writes LANES indices, the spare ones being `first`.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, filled, marked, offset = values
        packed = bytearray()
        for bits in range(2**LANES):
            packed += bytes(n for n in range(LANES) if bits >> n & 1).ljust(LANES, b"\0")
        table = context.insert_unique_const(
            builder.module, "marked_lanes", cgutils.make_bytearray(packed)
        )
        bits_set = builder.zext(builder.bitcast(marked, _I8), _I64)
        rows = builder.bitcast(table, ir.VectorType(_I8, LANES).as_pointer())
        row = builder.load(builder.gep(rows, [bits_set]), align=1)
        found = builder.add(
            builder.zext(row, ir.VectorType(_I32, LANES)),
            repeated(builder, builder.trunc(offset, _I32), LANES),
        )
        builder.store(found, register_at(builder, pointer, filled, LANES), align=1)
        return builder.add(filled, builder.ctpop(bits_set))

    return types.int64(indices, types.int64, mask, types.int64), generate


@intrinsic
def offset(typing: Any, pointer: Any, count: Any) -> Any:
    """A pointer to `pointer[count]`."""
    return pointer(pointer, types.int64), lambda _, builder, __, at: builder.gep(at[0], at[1:])
