"""Lowers copies and products."""

from typing import Any

import numpy as np
from nengo.builder import Signal
from nengo.builder.neurons import SimNeurons
from nengo.builder.operator import Copy, DotInc, ElementwiseInc, Reset, SparseDotInc

from hpes.engine.compiling.context import (
    SHORT_SLICE,
    Context,
    NoKernelError,
    flat,
    index_block,
    positions,
)
from hpes.engine.compiling.instructions import FLOAT64, Block, Scatter, Slice, padded
from hpes.engine.kernels import matrices, vectors
from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.matrices import PANEL

LARGE = 4096
"""With fewer entries, a matrix stays in the cache, and gains little from a lower precision."""
SHORT_ROW = 512


def lower_reset(context: Context, op: Reset) -> None:
    target = op.dst
    context.write(target, context.constant(op.value, target.size), inc=False)


def lower_copy(context: Context, op: Copy) -> None:
    source, target, shape = op.src, op.dst, op.src.shape
    if op.src_slice is None and op.dst_slice is None and shape == target.shape:
        size = source.size
        if size >= SHORT_SLICE or size == source.base.size == target.base.size:
            context.write(target, context.read(source), inc=op.inc)
            return
        sources, targets = positions(source), positions(target)
    else:
        sources = np.asarray(positions(source))[... if op.src_slice is None else op.src_slice]
        targets = np.asarray(positions(target))[... if op.dst_slice is None else op.dst_slice]
        if sources.shape != targets.shape:
            raise NoKernelError("it broadcasts")
        if not op.inc and np.unique(targets).size < targets.size:
            raise NoKernelError("it sets an element twice")
    context.step.append(
        Scatter(context.block(target), flat(targets), context.block(source), flat(sources), op.inc)
    )


def lower_elementwise(context: Context, op: ElementwiseInc) -> None:
    a, x = (op.A, op.X) if op.A.size <= op.X.size else (op.X, op.A)
    if x.shape != op.Y.shape or (a.size > 1 and a.shape != x.shape):
        raise NoKernelError("it broadcasts")
    kernel = vectors.add_scaled if a.size == 1 else vectors.add_product
    context.accumulate(
        op.Y, lambda y: context.emit(kernel, y, y, context.read(a), context.read(x), x.size)
    )


def is_matrix_product(op: DotInc) -> bool:
    inputs, outputs = op.X.shape, op.Y.shape
    return len(inputs) == len(outputs) == 1 and op.A.shape == outputs + inputs


def lower_dot(context: Context, op: DotInc) -> None:
    if not is_matrix_product(op):
        raise NoKernelError("it is not a matrix times a vector")
    matrix, signal = op.A, op.X
    n, n_in = matrix.shape
    neurons = context.neurons_behind(signal)
    long_rows = n < LANES < n_in and not (neurons is not None and neurons.spiking)
    if context.is_constant(matrix) and (not long_rows or _is_short_row(matrix)):
        context.accumulate(op.Y, lambda y: _add_fixed_dot(context, y, op))
        return
    row_stride, stride = matrix.elemstrides
    if n_in > 1 and stride != 1:
        raise NoKernelError("its matrix is strided")
    rows, x = Slice(context.block(matrix), matrix.elemoffset), context.read(signal)
    context.accumulate(
        op.Y, lambda y: context.emit(matrices.matvec_row_major, y, rows, row_stride, x, n_in, n)
    )


def _add_fixed_dot(context: Context, y: Block, op: DotInc) -> None:
    (n, n_in), x = op.A.shape, context.read(op.X)
    if n_in == 1:
        context.emit(vectors.add_scaled, y, y, x, context.read(op.A), n)
    elif _is_short_row(op.A):
        context.emit(matrices.dot, y, y, context.read(op.A), x, n_in)
    elif n >= PANEL and n_in > 3 and _can_be_rounded(context, op):
        size = -(-n // PANEL) * PANEL * n_in
        panels = context.derived(op.A, size, _fill_panels, context.dtype)
        scratch = Block(PANEL + n_in, dtype=context.dtype)
        context.emit(matrices.matvec_panels, y, y, panels, x, n_in, n, scratch)
    else:
        dtype = weight_dtype(context, n, op.X)
        add_fixed_product(context, y, op.A, x, context.active(op.X, x), dtype)


def _is_short_row(matrix: Signal) -> bool:
    return matrix.shape[0] == 1 and matrix.shape[1] <= SHORT_ROW


def _can_be_rounded(context: Context, op: DotInc) -> bool:
    """Whether a product with a vector, and not with spikes, takes the simulator's lower precision.

    Arithmetic that no neuron has a part in stays exact.
    """
    if context.dtype == FLOAT64 or op.A.size < LARGE or context.neurons_behind(op.X) is not None:
        return False
    if any(isinstance(user, SimNeurons) for user in context.users[op.Y.base]):
        return True
    seen, unread = set(), [op.X.base]
    while unread:
        for writer in context.writers.get(unread.pop(), ()):
            if isinstance(writer, SimNeurons):
                return True
            if writer not in seen:
                seen.add(writer)
                unread += [signal.base for signal in writer.reads]
    return False


def _fill_panels(values: np.ndarray, matrix: np.ndarray) -> None:
    panels = values.reshape(-1, matrix.shape[1], PANEL).swapaxes(1, 2)
    whole, rest = divmod(len(matrix), PANEL)
    panels[:whole] = matrix[: whole * PANEL].reshape(whole, *panels.shape[1:])
    panels[whole:, :rest] = matrix[whole * PANEL :]


def add_fixed_product(
    context: Context, y: Block, matrix: Signal, x: Block, active: Block, dtype: np.dtype = FLOAT64
) -> None:
    """`y += matrix @ x`, for a constant matrix."""
    n, n_in = matrix.shape
    if n_in == 1:
        context.emit(vectors.add_scaled, y, y, x, context.read(matrix), n)
    elif n <= LANES:
        rows = context.read(matrix) if n == 1 else context.derived(matrix, n * n_in, transpose)
        context.emit(matrices.matvec_narrow, y, y, rows, x, active, n)
    else:
        stride = padded(n, dtype)
        rows = context.derived(matrix, n_in * stride, transpose, dtype)
        add_product(context, y, rows, stride, x, active)


def add_product(
    context: Context, y: Block, weights: Block, stride: int, x: Block, active: Block
) -> None:
    """`y += matrix @ x`, for a matrix that is already transposed."""
    arguments = y, y, weights, stride, x, active, y.size
    if weights.dtype == FLOAT64:
        context.emit(matrices.matvec, *arguments)
    else:
        context.emit(matrices.matvec_float32, *arguments, *sums(context, stride, weights.dtype))


def lower_sparse_dot(context: Context, op: SparseDotInc) -> None:
    if not (is_matrix_product(op) and op.A.readonly):
        raise NoKernelError("it is not a fixed matrix times a vector")

    def fill(values: np.ndarray, matrix: Any) -> None:
        values[...] = matrix.tocsc().data

    matrix, x = context.value(op.A).tocsc(), context.read(op.X)
    columns = index_block(matrix.indptr), index_block(matrix.indices)
    arguments = *columns, context.derived(op.A, matrix.nnz, fill), x, context.active(op.X, x)
    context.accumulate(op.Y, lambda y: context.emit(matrices.matvec_sparse, y, *arguments))


def weight_dtype(context: Context, n_outputs: int, x: Signal) -> np.dtype:
    """The simulator's `dtype` where neurons drive many outputs: only there does it save time."""
    from_neurons = context.neurons_behind(x) is not None
    return context.dtype if from_neurons and n_outputs > LANES else FLOAT64


def transpose(values: np.ndarray, matrix: np.ndarray) -> None:
    """Fills `values` with one row for each of the matrix's inputs."""
    target = untransposed(values, matrix.shape)
    for rows in strips(len(matrix)):
        target[rows] = matrix[rows]


def strips(n_rows: int) -> list[slice]:
    """NumPy transposes several times faster in strips that fit the cache."""
    return [slice(first, first + 64) for first in range(0, n_rows, 64)]


def untransposed(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A view of what `transpose` made, in the matrix's own shape."""
    n, n_in = shape
    return values.reshape(n_in, -1)[:, :n].T


def sums(context: Context, size: int, dtype: np.dtype) -> tuple[Block, Block]:
    """Room for sums in the weights' precision, and the zeros that they start from."""
    return Block(size, None, dtype), context.once((dtype, size), lambda: Block(size, None, dtype))
