"""Images of digits as 50-dimensional unit pointers, made without labels.

Each image is set upright. k-means finds strokes among small patches, and an image's responses to
them are pooled over a coarse grid and reduced by PCA. Both are fitted to training images only.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import zoom
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

from hpes.tasks.digits import mnist
from hpes.tasks.digits.parameters import DIMENSIONS
from hpes.tasks.signals import Array

FILTERS = 48
PATCH = 5  # pixels a side
STRIDE = 2
CELLS = 5  # a side of the pooling grid
CELL_WIDTH = 0.5  # the standard deviation of a cell's Gaussian, in cells
MIN_CONTRAST = 0.15  # a patch whose pixels vary less holds no stroke
COMPETITION = 0.4  # a filter counts where it exceeds this share of the best one's response
WHITENING = 0.2  # components are divided by this power of their variance
PATCH_IMAGES = 1000
PCA_IMAGES = 20_000
BATCH = 100  # images whose responses fit in the processor's cache

Images = NDArray[np.uint8]


@dataclass(frozen=True)
class Digits:
    """Pointers and labels, with the rows that belong to each split."""

    pointers: Array
    labels: NDArray[np.integer]
    training: range
    validation: range
    test: range


@lru_cache(maxsize=1)
def load(mnist_folder: str | None) -> Digits:
    """MNIST, whose last 10,000 training digits validate; for None, scikit-learn's 1,797 digits."""
    if mnist_folder is None:
        images, labels = _bundled()
        n_training, n_validation = 1197, 300
    else:
        parts = mnist.load(Path(mnist_folder))
        images, labels = np.concatenate(parts[::2]), np.concatenate(parts[1::2])
        n_training, n_validation = 50_000, 10_000
    rows, n_seen = range(len(labels)), n_training + n_validation
    pointers = encode(images, n_training)
    return Digits(pointers, labels, rows[:n_training], rows[n_training:n_seen], rows[n_seen:])


def encode(images: Images, n_training: int) -> Array:
    """A unit pointer for each image, by a model of the first `n_training` alone."""
    with threadpool_limits(1):  # the order of threads' sums would change the result
        filters = _find_strokes(images[: min(n_training, PATCH_IMAGES)])

        def pooled(images: Images) -> Iterator[Array]:
            return (_pool(images[i : i + BATCH], filters) for i in range(0, len(images), BATCH))

        fitted, others = np.split(images, [min(n_training, PCA_IMAGES)])
        pca = PCA(DIMENSIONS, svd_solver="covariance_eigh")
        first = pca.fit_transform(np.concatenate(list(pooled(fitted))))
        pointers = np.concatenate([first, *map(pca.transform, pooled(others))])
    pointers /= pca.explained_variance_**WHITENING
    return pointers / np.linalg.norm(pointers, axis=1, keepdims=True)


def _bundled() -> tuple[Images, NDArray[np.integer]]:
    """The 8 × 8 digits, enlarged and framed as MNIST's are."""
    bundled = load_digits()
    enlarged = zoom(bundled.images * 255 / 16, (1, 2.5, 2.5), order=1)
    return np.pad(enlarged, ((0, 0), (4, 4), (4, 4))).astype(np.uint8), bundled.target


def _upright(images: Images) -> Array:
    """Slides each row sideways, so that the line that best fits the ink is the vertical midline."""
    ink = images / np.float32(255)
    side = ink.shape[1]
    places = np.arange(side, dtype=np.float32)
    mass = ink.sum(axis=(1, 2))[:, None]
    row_share, row_moment = ink.sum(axis=2) / mass, ink @ places / mass
    height = places - (row_share @ places)[:, None]
    slant = np.sum(row_moment * height, axis=1) / np.sum(row_share * height**2, axis=1)
    shift = slant[:, None] * height + row_moment.sum(axis=1, keepdims=True) - (side - 1) / 2

    left, right_share = np.divmod(shift[:, :, None], 1)
    sources = np.clip(left.astype(int) + np.arange(side + 1), -1, side) + 1
    pixels = np.take_along_axis(np.pad(ink, ((0, 0), (0, 0), (1, 1))), sources, axis=2)
    return pixels[:, :, :-1] * (1 - right_share) + pixels[:, :, 1:] * right_share


def _patches(images: Images) -> Array:
    windows = sliding_window_view(_upright(images), (PATCH, PATCH), axis=(1, 2))
    return windows[:, ::STRIDE, ::STRIDE].reshape(-1, PATCH**2)


def _find_strokes(images: Images) -> Array:
    patches = _patches(images)
    patches = patches[patches.std(axis=1) > MIN_CONTRAST]
    patches -= patches.mean(axis=1, keepdims=True)
    patches /= np.linalg.norm(patches, axis=1, keepdims=True)
    strokes = KMeans(FILTERS, n_init=1, max_iter=30, random_state=0).fit(patches).cluster_centers_
    return strokes / np.linalg.norm(strokes, axis=1, keepdims=True)


def _pool(images: Images, filters: Array) -> Array:
    responses = filters @ _patches(images).T
    responses -= COMPETITION * responses.max(axis=0)
    np.maximum(responses, 0, out=responses)

    side = (images.shape[1] - PATCH) // STRIDE + 1
    positions = (np.arange(side, dtype=np.float32) + 0.5) * CELLS / side
    distances = positions[:, None] - (np.arange(CELLS, dtype=np.float32) + 0.5)
    weights = np.exp(-0.5 * (distances / CELL_WIDTH) ** 2)
    pooled = responses.reshape(-1, side**2) @ np.kron(weights, weights)
    by_image = pooled.reshape(FILTERS, len(images), -1).swapaxes(0, 1)
    return np.sqrt(by_image.reshape(len(images), -1))
