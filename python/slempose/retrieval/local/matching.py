"""A query's features: their ASMK codes, and where they lie in a stored picture."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from slempose._core import local_matching
from slempose.retrieval.local.features import LENGTH, Floats, scaled_size
from slempose.retrieval.local.stored import MOST_FEATURES, StoredFeatures

_WORDS_IN_CODES = 5
_MOST_SQUARED_DISTANCE = 0.35
_TOLERANCE_PIXELS = 10.0


@dataclass(frozen=True)
class Alignment:
    """An affine map from a query to a stored picture, and how many key points agree with it."""

    map: NDArray[np.float64]
    """(3, 3), from the query's own pixels to the picture's own, with (0, 0) at the top left corner."""
    inliers: int

    def box(self, query_size: tuple[int, int], size: tuple[int, int]) -> list[float]:
        """The x1, y1, x2, y2 around the query's corners, cut to a picture of `size`."""
        mapped = mapped_corners(self.map, query_size).clip(0, size)
        return [*mapped.min(axis=0).tolist(), *mapped.max(axis=0).tolist()]


@dataclass(frozen=True)
class QueryFeatures:
    """As `Features`, but each descriptor is its several nearest words, and its residual from each."""

    size: tuple[int, int]
    points: Floats
    words: NDArray[np.uint16]
    residuals: Floats
    is_mirrored: bool = False

    def __len__(self) -> int:
        return len(self.points)

    @classmethod
    def of_stored(cls, stored: StoredFeatures) -> Self:
        """With one word each, which is quick, and is enough to align copies."""
        return cls(stored.size, stored.points, stored.words[:, None], stored.residuals[:, None])

    def mirrored(self) -> Self:
        """The mirror image's features. Their alignments still start from this picture's pixels."""
        points = (self.points * [-1, 1, 1, -1] + [0, 0, 0, math.pi]).astype(np.float32)
        return replace(self, points=points, words=self.words ^ np.uint16(1), is_mirrored=not self.is_mirrored)

    def codes(self) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
        """The distinct words and their aggregated codes, for `asmk_scores`."""
        # Weaker features help to verify, but here they would only add noise to the codes.
        chosen = np.s_[:MOST_FEATURES, :_WORDS_IN_CODES]
        return local_matching.aggregate(
            self.words[chosen].ravel(), self.residuals[chosen].reshape(-1, LENGTH)
        )

    def align(self, stored: StoredFeatures) -> Alignment:
        matches = local_matching.match_features(
            *self._by_word, stored.words, stored.lengths, stored.signs, _MOST_SQUARED_DISTANCE
        )
        source, target = self.points[matches[:, 0]], stored.points[matches[:, 1]]
        affine, inliers = local_matching.fit_affine(source, target, _TOLERANCE_PIXELS)
        into_query = _scaling(self.size) * [-1 if self.is_mirrored else 1, 1, 1]
        whole = np.vstack([affine, [0, 0, 1]]) * into_query / _scaling(stored.size)[:, None]
        # SIFT gives one place several features if it has several directions. They count once.
        return Alignment(whole, len(set(map(tuple, target[inliers, :2].tolist()))))

    @cached_property
    def _by_word(self) -> tuple[NDArray[np.uint16], NDArray[np.int32], Floats]:
        order = np.argsort(self.words, axis=None, kind="stable")
        features, places = np.unravel_index(order, self.words.shape)
        return self.words[features, places], features.astype(np.int32), self.residuals[features, places]


def mapped_corners(affine: NDArray[np.float64], size: tuple[int, int]) -> NDArray[np.float64]:
    """(4, 2): where a map takes the corners of a picture of `size`, in their order around it."""
    width, height = size
    return np.array([[0, 0, 1], [width, 0, 1], [width, height, 1], [0, height, 1]]) @ affine[:2].T


def _scaling(size: tuple[int, int]) -> NDArray[np.float64]:
    """The factors of x, y and 1 that take a picture's own pixels to those of its features."""
    return np.array([*scaled_size(size), 1]) / np.maximum([*size, 1], 1)
