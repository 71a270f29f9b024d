"""Bags of visual words and spatial pyramids (Lazebnik, Schmid and Ponce, CVPR 2006)."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from slempose._core import local_features
from slempose.io.archive import State, Stored
from slempose.io.images import ImageLike, Rgb
from slempose.retrieval.descriptors.base import Descriptor, Vector
from slempose.retrieval.descriptors.sift import DenseSift, Floats, learn_centres, stored_centres
from slempose.retrieval.rows import check_whole, unit_rows

LEVELS = 2
MAX_LEVELS = 4


def pyramid_length(words: int, levels: int) -> int:
    return words * (4 ** (levels + 1) - 1) // 3


def pyramid(counts: NDArray[Any]) -> Vector:
    """From counts (side, side, words) on the finest grid, the weighted histograms of every level.

    They sum to 1, coarsest first, and the intersection of two is the spatial pyramid kernel. A grid of one
    cell gives the bag of words, with unit length instead.
    """
    side, _, words = counts.shape
    if side == 1:
        return unit_rows(counts.ravel())
    levels, shares = side.bit_length() - 1, counts / (counts.sum() or 1)
    histograms = []
    for level in range(levels + 1):
        cells = shares.reshape(2**level, side >> level, 2**level, side >> level, words).sum(axis=(1, 3))
        histograms.append(cells.ravel() / 2 ** (levels - max(level, 1) + 1))
    return np.concatenate(histograms, dtype=np.float32)


class SiftWords(Descriptor):
    """Each dense RootSIFT descriptor counts for its nearest centre."""

    kind = "words"
    is_histogram = True

    def __init__(self, sift: DenseSift, centres: Floats, levels: int) -> None:
        self._sift = sift
        self._centres = centres
        self._levels = check_whole(levels, "levels", 0, MAX_LEVELS)

    @property
    def name(self) -> str:
        return "pyramid" if self._levels else "bow"

    @property
    def dimensions(self) -> int:
        return pyramid_length(len(self._centres), self._levels)

    @classmethod
    def learn(
        cls, images: Sequence[ImageLike], *, words: int = 400, levels: int = LEVELS, seed: int = 0
    ) -> Self:
        sift = DenseSift()
        return cls(sift, learn_centres(sift.sample(images, seed), words, seed), levels)

    def learnt_from(self, images: Sequence[ImageLike], seed: int) -> Self:
        return self.learn(images, words=len(self._centres), levels=self._levels, seed=seed)

    def with_levels(self, levels: int) -> Self:
        return type(self)(self._sift, self._centres, levels)

    def describe_pixels(self, image: Rgb) -> Vector:
        descriptors, points = self._sift.extract(image)
        words = local_features.nearest_centres(descriptors, self._centres)
        side, vocabulary = 2**self._levels, len(self._centres)
        columns, rows = (points * side).astype(np.intp).T
        slots = ((rows * side + columns) * vocabulary + words)[words >= 0]
        return pyramid(np.bincount(slots, minlength=side * side * vocabulary).reshape(side, side, -1))

    def parameters(self) -> State:
        return {
            "sift": self._sift.state(),
            "centres": self._centres.astype(np.float16),
            "levels": self._levels,
        }

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        sift = DenseSift.from_state(stored.section("sift"))
        return cls(sift, stored_centres(stored), stored.value("levels", int))
