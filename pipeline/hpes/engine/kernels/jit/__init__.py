"""Turns kernels into machine code. Numba is imported only when one is not in the cache."""

VECTOR_BYTES = 64
LANES = 8  # of float64
