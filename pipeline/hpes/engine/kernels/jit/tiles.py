"""Weighted sums of a matrix's rows, where large models spend nearly all their time.

The sums for a tile of columns stay in registers while every row is added, so each weight costs one
load. The tile's width changes no result. Numba cannot loop over registers, so the tile is written
in LLVM's own terms.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.jit.cache import processor
from hpes.engine.kernels.jit.simd import (
    call_llvm,
    register_at,
    registers_of,
    repeated,
)

TILE = 20 if processor().has_avx512 else 6
"""How many vectors fit the processor's registers, with room to spare."""

_I64 = ir.IntType(64)


@intrinsic
def add_tile(
    typing: Any, y: Any, base: Any, matrix: Any, stride: Any, x: Any, active: Any, width: Any
) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        *arguments, chosen = values
        done = builder.append_basic_block("done")
        switch = builder.switch(chosen, done)
        for case in range(1, TILE + 1):
            builder.position_at_end(builder.append_basic_block(f"width{case}"))
            switch.add_case(case, builder.block)
            _emit_tile(builder, registers_of(y.dtype).count, case, *arguments)
            builder.branch(done)
        builder.position_at_end(done)
        return context.get_dummy_value()

    return types.void(y, base, matrix, types.int64, x, active, types.int64), generate


def _emit_tile(builder: Any, count: int, width: int, *arguments: Any) -> None:
    y, base, matrix, stride, x, active = arguments

    def registers(pointer: Any) -> list[Any]:
        return [register_at(builder, pointer, _I64(r * count), count) for r in range(width)]

    def index(position: Any) -> Any:
        return builder.sext(builder.load(builder.gep(active, [position])), _I64)

    initial = [_I64(0), *(builder.load(at, align=1) for at in registers(base))]
    n_rows, before = index(_I64(0)), builder.block
    test, body, after = (builder.append_basic_block(name) for name in ("test", "body", "after"))
    builder.branch(test)

    builder.position_at_end(test)
    added, *sums = variables = [builder.phi(value.type) for value in initial]
    builder.cbranch(builder.icmp_signed("<", added, n_rows), body, after)

    builder.position_at_end(body)
    updated = [builder.add(added, _I64(1))]
    i = index(updated[0])
    factor = builder.fptrunc(builder.load(builder.gep(x, [i])), y.type.pointee)
    factors = repeated(builder, factor, count)
    for at, total in zip(
        registers(builder.gep(matrix, [builder.mul(i, stride)])), sums, strict=True
    ):
        updated.append(call_llvm(builder, "fmuladd", factors, builder.load(at, align=1), total))
    builder.branch(test).set_metadata("llvm.loop", _never_unrolled(builder.module))
    for variable, first, later in zip(variables, initial, updated, strict=True):
        variable.add_incoming(first, before)
        variable.add_incoming(later, body)

    builder.position_at_end(after)
    for at, total in zip(registers(y), sums, strict=True):
        builder.store(total, at, align=1)


@intrinsic
def transpose_tile(typing: Any, y: Any, y_stride: Any, x: Any, x_stride: Any) -> Any:
    """Copies a square of LANES × LANES float64 values, with its rows as columns."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def registers(pointer: Any, stride: Any) -> list[Any]:
            starts = [builder.mul(stride, _I64(row)) for row in range(LANES)]
            return [register_at(builder, pointer, start, LANES) for start in starts]

        half, kind = LANES // 2, ir.VectorType(ir.IntType(32), LANES)
        interleaved = [lane // 2 + lane % 2 * LANES for lane in range(LANES)]
        orders = [kind([first + lane for lane in interleaved]) for first in (0, half)]
        rows = [builder.load(at, align=1) for at in registers(*values[2:])]
        for _ in range(half.bit_length()):  # each perfect shuffle rotates the index by one bit
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(*pair, order) for pair in pairs for order in orders]
        for row, at in zip(rows, registers(*values[:2]), strict=True):
            builder.store(row, at, align=1)
        return context.get_dummy_value()

    return types.void(y, types.int64, x, types.int64), generate


def _never_unrolled(module: Any) -> Any:
    """Unrolling adds a second loop, and with it a second exit that cannot be predicted."""
    hint = module.add_metadata(["llvm.loop.unroll.disable"])
    loop = ir.MDValue(module, [hint], name=str(len(module.metadata)))
    loop.operands = (loop, hint)  # LLVM identifies a loop by a node that refers to itself
    return loop
