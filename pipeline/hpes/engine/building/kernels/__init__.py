"""Regularised least squares over tuning curves, skipping the points at which neurons are silent.

With rates A (points × neurons) and targets Y, decoders X solve (AᵀA + λI) X = AᵀY. The columns of
[A Y] come in groups of LANES, and three groups make a strip. `gram` holds the upper triangle of
Aᵀ[A Y] a strip after another, each strip row by row, and is factorised where it lies.
"""
