"""Inputs, and the measures that tasks share. Rows are samples and columns are dimensions."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]

DT = 0.001
"""Seconds in a step."""

SIGNAL_RMS = 0.5


def unit_pointers(rng: np.random.Generator, n: int, dimensions: int, operands: int = 1) -> Array:
    """`n` rows of `operands` random unit vectors side by side."""
    points = rng.standard_normal((n, operands, dimensions))
    points /= np.linalg.norm(points, axis=2, keepdims=True)
    return points.reshape(n, operands * dimensions)


def ball_points(rng: np.random.Generator, n: int, dimensions: int) -> Array:
    """`n` points uniform in the unit ball: a sphere's, with two of its dimensions dropped."""
    return unit_pointers(rng, n, dimensions + 2)[:, :dimensions]


def fourier_signal(
    rng: np.random.Generator, dimensions: int, components: int, period: float
) -> Array:
    """One period, a row a step, of `c Σ_k (u_k / k) sin(2π (k t / period + p_k))`.

    `u_k` and `p_k` are drawn from U(0, 1), and `c` gives each dimension an RMS of 0.5.
    """
    amplitudes, phases = rng.uniform(size=(2, components, dimensions))
    harmonics = np.arange(1, components + 1)[:, None]
    spectrum = np.zeros((components + 1, dimensions), complex)
    spectrum[1:] = amplitudes / harmonics * -1j * np.exp(2j * np.pi * phases)
    signal = np.fft.irfft(spectrum, round(period / DT), axis=0)
    return signal * SIGNAL_RMS / rms(signal, axis=0)


def settled(output: Array, steps_per_input: int) -> Array:
    """The answer to each input: the mean output over the second half of its presentation."""
    presentations = output.reshape(-1, steps_per_input, output.shape[1])
    return presentations[:, steps_per_input // 2 :].mean(axis=1, dtype=float)


def rms(values: Array, axis: int | None = None) -> Array:
    """The root mean square."""
    return np.sqrt(np.mean(np.square(values), axis=axis))


def gini(weights: Array) -> float:
    """The Gini index of `|weights|`: 0 if all are equal, nearly 1 if one holds everything."""
    magnitudes = np.sort(np.abs(weights), axis=None).astype(float)
    n, total = magnitudes.size, magnitudes.sum()
    return float((2 * np.arange(1, n + 1) - n - 1) @ magnitudes / (n * total)) if total else 0.0
