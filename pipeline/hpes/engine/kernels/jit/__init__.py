"""Turns kernels into machine code. Numba is imported only when one is not in the cache."""

VECTOR_BYTES = 64
LANES = 8  # of float64
AHEAD = 512
"""Blocks lie in the order of their use, so kernels prefetch this many float64 values further on."""
