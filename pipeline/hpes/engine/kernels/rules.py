"""Learning rules. Each changes the weights by `pre ⊗ drive`, and these compute its `drive`."""

from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.jit.kernel import In, InOut, Kernel, Out
lazy from hpes.engine.kernels.jit.simd import fma, load, store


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
