"""Made-up descriptors, for when there are too few real ones."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from slempose.retrieval.rows import Rows


def synthetic_blocks(real: Rows, rows: int, seed: int = 0) -> Iterator[NDArray[np.float32]]:
    """Endless blocks. Each row turns one real row towards another about their common mean.

    That keeps the mean, the covariance and the clusters; draws from a Gaussian would resemble no picture.
    """
    random = np.random.default_rng(seed)
    mean, lowest = real.mean(axis=0, dtype=np.float32), min(0, real.min())
    centred = np.asarray(real, np.float32) - mean
    lengths = np.linalg.norm(np.asarray(real, np.float32), axis=1)
    while True:
        first, second = random.integers(len(real), size=(2, rows))
        angles = random.uniform(0, np.pi / 2, (rows, 1)).astype(np.float32)
        block = np.cos(angles) * centred[first] + np.sin(angles) * centred[second] + mean
        np.maximum(block, -np.inf if lowest else 0, out=block)
        block *= (lengths[first] / np.sqrt(np.einsum("ij,ij->i", block, block)).clip(1e-30))[:, None]
        yield block
