"""The loop that walks a step's table of calls."""

from hpes.engine.kernels.jit.kernel import In, Kernel
lazy from hpes.engine.kernels.jit.native import call_kernel


@Kernel
def run(rows: In, length: int, steps: int) -> None:
    for _ in range(steps):
        for row in range(length):
            call_kernel(rows[2 * row], rows[2 * row + 1])
