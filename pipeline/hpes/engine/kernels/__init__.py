"""The compiled functions that a step is made of.

Vectors are float64 and padded with zeros to a whole number of SIMD registers, so no loop needs a
remainder; every kernel leaves the padding zero. A kernel that accumulates computes `y = base + …`:
`base` is `y` itself until the optimiser finds what `y` was set to.
"""
