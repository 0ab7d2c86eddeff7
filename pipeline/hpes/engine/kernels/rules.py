"""Learning rules. Each changes the weights by `pre ⊗ drive`, and these compute its `drive`."""

from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.jit.kernel import In, InOut, Kernel, Out
lazy from hpes.engine.kernels.jit.simd import (
    first_lanes,
    fma,
    load,
    offset,
    splat,
    store,
    total,
    where,
)


@Kernel
def bcm(drive: Out, base: In, post: In, theta: In, n: int, rate: float) -> None:
    for j in range(0, n, LANES):
        activity = load(post, j)
        store(drive, j, fma(rate * activity, activity - load(theta, j), load(base, j)))


@Kernel
def hpes(
    drive: Out,
    base: In,
    post: In,
    local_error: In,
    modulation: In,
    theta: InOut,
    supervised_rate: In,
    unsupervised_rate: In,
    n: int,
    theta_rate: float,
) -> None:
    m = modulation[0]
    theta_rate *= m != 0
    for j in range(0, n, LANES):
        activity, threshold = load(post, j), load(theta, j)
        supervised = load(supervised_rate, j) * load(local_error, j)
        both = fma(load(unsupervised_rate, j) * activity, activity - threshold, supervised)
        store(drive, j, fma(m, both, load(base, j)))
        store(theta, j, fma(theta_rate, activity - threshold, threshold))


@Kernel
def oja_forgetting(forget: Out, base: In, post: In, n: int, rate: float, beta: float) -> None:
    for j in range(0, n, LANES):
        activity = load(post, j)
        store(forget, j, fma(-beta, rate * activity * activity, load(base, j)))


@Kernel
def add_outer(weights: InOut, drive: In, pre: In, n: int, stride: int) -> None:
    """`weights[j, i] += drive[j] pre[i]`, for a matrix with one padded row for each output."""
    for j in range(n):
        factor, row = drive[j], j * stride
        for i in range(0, stride, LANES):
            store(weights, row + i, fma(factor, load(pre, i), load(weights, row + i)))


@Kernel
def outer(delta: Out, weights: In, pre: In, drive: In, forget: In, n_pre: int, stride: int) -> None:
    """`delta[i, j] = pre[i] drive[j] + weights[i, j] forget[j]`, the last for Oja and Voja."""
    for i in range(n_pre):
        activity, row = pre[i], i * stride
        for j in range(0, stride, LANES):
            change = fma(activity, load(drive, j), load(weights, row + j) * load(forget, j))
            store(delta, row + j, change)


@Kernel
def rls(delta: InOut, P: InOut, Pr: Out, r: In, error: In, n: int, n_pre: int) -> None:
    """`P −= k Pr ⊗ Pr` and `delta = −k error ⊗ Pr`, where k = 1 / (1 + r·Pr).

    P is symmetric, so each row is used only from the register that holds the diagonal.
    """
    for j in range(0, n_pre, LANES):
        store(Pr, j, splat(Pr, 0.0))
    for i in range(n_pre):
        row, diagonal, own = offset(P, i * n_pre), i - i % LANES, r[i]
        sums = load(row, diagonal) * load(r, diagonal)
        for j in range(diagonal + LANES, n_pre, LANES):
            entries = load(row, j)
            sums = fma(entries, load(r, j), sums)
            store(Pr, j, fma(entries, own, load(Pr, j)))
        Pr[i] += total(sums)

    sums = splat(Pr, 0.0)
    for j in range(0, n_pre, LANES):
        store(Pr, j, where(first_lanes(n_pre - j), load(Pr, j), 0.0))
        sums = fma(load(Pr, j), load(r, j), sums)
    k = 1.0 / (1.0 + total(sums))

    for i in range(n_pre - 1, -1, -1):  # backwards, since the last rows are still in the cache
        row, factor = offset(P, i * n_pre), -k * Pr[i]
        for j in range(i - i % LANES, n_pre, LANES):
            store(row, j, fma(factor, load(Pr, j), load(row, j)))
    for output in range(n):
        for i in range(n_pre):
            delta[output * n_pre + i] = -k * error[output] * Pr[i]
