"""Lowers time, copies and products."""

import numpy as np
import scipy.sparse
from nengo.builder import Signal
from nengo.builder.operator import Copy, DotInc, ElementwiseInc, Reset, SparseDotInc, TimeUpdate
from numpy.typing import DTypeLike

from hpes.engine.compiling.context import (
    SHORT_SLICE,
    Context,
    NoKernelError,
    index_block,
    positions,
)
from hpes.engine.compiling.instructions import Block, Slice, padded
from hpes.engine.kernels import matrices, timing, vectors
from hpes.engine.kernels.jit import LANES


def lower_time(context: Context, op: TimeUpdate) -> None:
    if op.step is not context.model.step:
        raise NoKernelError("it is a second clock")
    context.emit(timing.tick, context.clock, context.block(op.time), context.dt)


def lower_reset(context: Context, op: Reset) -> None:
    context.write(op.dst, context.constant(op.value, op.dst.size), inc=False)


def lower_copy(context: Context, op: Copy) -> None:
    source, target = op.src, op.dst
    if op.src_slice is None and op.dst_slice is None and source.shape == target.shape:
        is_slice = source.size < source.base.size or target.size < target.base.size
        if not is_slice or source.size >= SHORT_SLICE:
            context.write(target, context.read(source), inc=op.inc)
            return

    sources = positions(source)[... if op.src_slice is None else op.src_slice]
    targets = positions(target)[... if op.dst_slice is None else op.dst_slice]
    if sources.shape != targets.shape:
        raise NoKernelError("it broadcasts")
    if not op.inc and np.unique(targets).size < targets.size:
        raise NoKernelError("it sets an element twice")
    context.scatter(context.block(target), targets, context.block(source), sources, inc=op.inc)


def lower_elementwise(context: Context, op: ElementwiseInc) -> None:
    a, x = sorted((op.A, op.X), key=lambda signal: signal.size)
    if x.shape != op.Y.shape or (a.size > 1 and a.shape != x.shape):
        raise NoKernelError("it broadcasts")
    kernel = vectors.add_scaled if a.size == 1 else vectors.add_product
    with context.accumulator(op.Y) as y:
        context.emit(kernel, y, y, context.read(a), context.read(x), x.size)


def is_matrix_product(op: DotInc) -> bool:
    return op.X.ndim == op.Y.ndim == 1 and op.A.shape == (op.Y.size, op.X.size)


def lower_dot(context: Context, op: DotInc) -> None:
    if not is_matrix_product(op):
        raise NoKernelError("it is not a matrix times a vector")
    n, n_in = op.A.shape
    neurons = context.neurons_behind(op.X)
    spikes = neurons is not None and neurons.spiking
    long_rows = n < LANES < n_in and not spikes
    keeps_layout = long_rows or not context.is_constant(op.A)
    if keeps_layout and n_in > 1 and op.A.elemstrides[1] != 1:
        raise NoKernelError("its matrix is strided")

    x = context.read(op.X)
    with context.accumulator(op.Y) as y:
        if keeps_layout:
            matrix = Slice(context.block(op.A), op.A.elemoffset)
            context.emit(matrices.matvec_row_major, y, matrix, op.A.elemstrides[0], x, n_in, n)
        else:
            active, dtype = context.active(op.X, x), weight_dtype(context, n, op.X)
            add_fixed_product(context, y, op.A.initial_value, x, active, dtype)


def add_fixed_product(
    context: Context,
    y: Block,
    matrix: np.ndarray,
    x: Block,
    active: Block,
    dtype: DTypeLike = np.float64,
) -> None:
    """`y += matrix @ x`."""
    n, n_in = matrix.shape
    if n_in == 1:
        context.emit(vectors.add_scaled, y, y, x, Block.holding(matrix), n)
    elif n <= LANES:
        context.emit(matrices.matvec_narrow, y, y, Block.holding(matrix.T), x, active, n)
    else:
        add_product(context, y, *transposed(matrix, dtype), x, active)


def add_product(
    context: Context, y: Block, weights: Block, stride: int, x: Block, active: Block
) -> None:
    """`y += matrix @ x`, for a matrix that is already transposed."""
    arguments = y, y, weights, stride, x, active, y.size
    if weights.dtype == np.float64:
        context.emit(matrices.matvec, *arguments)
    else:
        context.emit(matrices.matvec_float32, *arguments, *sums(context, stride, weights.dtype))


def lower_sparse_dot(context: Context, op: SparseDotInc) -> None:
    if not (is_matrix_product(op) and op.A.readonly):
        raise NoKernelError("it is not a fixed matrix times a vector")
    matrix = op.A.initial_value
    matrix = scipy.sparse.csc_array(matrix if scipy.sparse.issparse(matrix) else matrix.allocate())
    x = context.read(op.X)
    with context.accumulator(op.Y) as y:
        columns = index_block(matrix.indptr), index_block(matrix.indices)
        weights = Block.holding(matrix.data)
        context.emit(matrices.matvec_sparse, y, *columns, weights, x, context.active(op.X, x))


def weight_dtype(context: Context, n_outputs: int, x: Signal) -> np.dtype:
    """The simulator's `dtype` where neurons drive many outputs: only there does it save time."""
    from_neurons = context.neurons_behind(x) is not None
    return context.dtype if from_neurons and n_outputs > LANES else np.dtype(np.float64)


def transposed(matrix: np.ndarray, dtype: DTypeLike) -> tuple[Block, int]:
    """A matrix as one padded row for each input, and the length of those rows."""
    n, n_in = matrix.shape
    stride = padded(n, dtype)
    block = Block.standalone(n_in * stride, dtype)
    for rows in strips(n):
        untransposed(block, matrix.shape)[rows] = matrix[rows]
    return block, stride


def strips(n_rows: int) -> list[slice]:
    """NumPy transposes several times faster in strips that fit the cache."""
    return [slice(first, first + 64) for first in range(0, n_rows, 64)]


def untransposed(block: Block, shape: tuple[int, ...]) -> np.ndarray:
    """A view of what `transposed` made, in the matrix's own shape."""
    n, n_in = shape
    return block.values.reshape(n_in, -1)[:, :n].T


def sums(context: Context, size: int, dtype: DTypeLike) -> tuple[Block, Block]:
    """Room for sums in the weights' precision, and the zeros that they start from."""
    return context.once(
        ("sums", size, dtype),
        lambda: (Block.standalone(size, dtype), Block.standalone(size, dtype)),
    )
