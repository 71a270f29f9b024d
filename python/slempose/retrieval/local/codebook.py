"""Visual words that come in mirror pairs, so that a mirror image's features need not be found again."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from slempose._core import search
from slempose.errors import InputError
from slempose.io.archive import State, Stored
from slempose.retrieval.local.features import LENGTH, MIRRORED, Floats

WORDS = 4096
_LEVELS = 255
_STEPS = 10


@dataclass(frozen=True, eq=False)
class Codebook:
    """Word 2c is centre c, and word 2c + 1 is its mirror image.

    A feature's *residual* is its difference from its word, turned by a fixed random rotation so that each
    value's sign says as much as any other's. For an odd word it is mirrored first. Mirroring a picture
    therefore flips the last bit of every word, and changes no residual.
    """

    centres: Floats
    rotation: Floats

    @classmethod
    def learn(cls, descriptors: Floats, *, seed: int = 0) -> Self:
        """By k-means, in which a descriptor or its mirror image counts, whichever is nearer to a centre."""
        if len(descriptors) < WORDS:
            raise InputError(f"the pictures have too little texture for a codebook of {WORDS} words")
        random = np.random.default_rng(seed)
        rotation = np.linalg.qr(random.standard_normal((LENGTH, LENGTH)))[0].astype(np.float32)
        centres = descriptors[random.choice(len(descriptors), WORDS // 2, replace=False)]
        for _ in range(_STEPS):
            words = cls(centres, rotation).nearest(descriptors, 1)[:, 0]
            sums = centres.copy()  # A centre counts itself, so none is ever left without members.
            np.add.at(sums, words // 2, _mirrored_if_odd(descriptors, words))
            centres = np.divide(
                sums, 1 + np.bincount(words // 2, minlength=len(sums))[:, None], dtype=np.float32
            )
        return cls(np.divide(np.rint(centres * _LEVELS), _LEVELS, dtype=np.float32), rotation)

    def nearest(self, descriptors: Floats, count: int) -> NDArray[np.uint16]:
        """The `count` nearest words of each descriptor, the nearest first."""
        if not len(descriptors):
            return np.empty((0, count), np.uint16)
        extended = np.pad(descriptors, [(0, 0), (0, 1)], constant_values=1)
        return search.top_k(extended, self._extended, np.ones(WORDS, np.uint8), count)[0].astype(np.uint16)

    def residuals(self, descriptors: Floats, words: NDArray[np.uint16]) -> Floats:
        """(features, count, 128), for words (features, count)."""
        turned = np.stack([descriptors @ self.rotation, descriptors[:, MIRRORED] @ self.rotation], axis=1)
        return turned[np.arange(len(words))[:, None], words % 2] - self._turned_centres[words // 2]

    def descriptors(self, residuals: Floats, words: NDArray[np.uint16]) -> Floats:
        """The inverse of `residuals`, for one word each."""
        return _mirrored_if_odd(residuals @ self.rotation.T + self.centres[words // 2], words)

    @cached_property
    def _turned_centres(self) -> Floats:
        return self.centres @ self.rotation

    @cached_property
    def _extended(self) -> Floats:
        """Each word with minus half its squared length, which makes the greatest product the nearest."""
        words = np.stack([self.centres, self.centres[:, MIRRORED]], axis=1).reshape(WORDS, LENGTH)
        return np.column_stack([words, -0.5 * np.square(words).sum(axis=1)])

    def state(self) -> State:
        return {"centres": np.rint(self.centres * _LEVELS).astype(np.uint8), "rotation": self.rotation}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        centres = stored.array("centres", (WORDS // 2, LENGTH), np.uint8) / np.float32(_LEVELS)
        return cls(centres, stored.array("rotation", (LENGTH, LENGTH), within=(-1, 1)))


def _mirrored_if_odd(descriptors: Floats, words: NDArray[np.uint16]) -> Floats:
    return np.where(words[:, None] % 2, descriptors[:, MIRRORED], descriptors)
