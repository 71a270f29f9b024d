"""From pictures to stored rows and to queries, with one codebook."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from slempose.io.archive import State, Stored, read_archive, write_archive
from slempose.io.images import Rgb
from slempose.retrieval.local.codebook import WORDS, Codebook
from slempose.retrieval.local.features import Features, find_features
from slempose.retrieval.local.matching import QueryFeatures
from slempose.retrieval.local.stored import MOST_FEATURES, ROW, StoredFeatures

FEATURES_COLUMN = "local_features"
FEATURES_BYTES = ROW.itemsize
_KIND = "local codebook"
_BUNDLED = Path(__file__).parents[2] / "models" / "local.codebook"
_QUERY_FEATURES, _QUERY_WORDS = 1000, 8


@dataclass(frozen=True)
class LocalCoder:
    """Safe to share between threads, and to pickle."""

    codebook: Codebook

    def encode(self, image: Rgb) -> NDArray[np.uint8]:
        """A row of `FEATURES_BYTES`."""
        return self.compress(find_features(image, MOST_FEATURES)).to_row()

    def compress(self, features: Features) -> StoredFeatures:
        words = self.codebook.nearest(features.descriptors, 1)
        residuals = self.codebook.residuals(features.descriptors, words)[:, 0]
        signs = np.packbits(residuals > 0, axis=1, bitorder="little")
        lengths = np.linalg.norm(residuals, axis=1)
        return StoredFeatures(features.size, features.points, words[:, 0], lengths, signs)

    def query(self, image: Rgb) -> QueryFeatures:
        return self.assign(find_features(image, _QUERY_FEATURES))

    def query_from_row(self, row: NDArray[np.uint8]) -> QueryFeatures:
        """For a search by an entry, whose picture may be gone."""
        stored = StoredFeatures.from_row(row)
        descriptors = self.codebook.descriptors(stored.residuals, stored.words % WORDS)
        return self.assign(Features(stored.size, stored.points, descriptors))

    def assign(self, features: Features) -> QueryFeatures:
        words = self.codebook.nearest(features.descriptors, _QUERY_WORDS)
        residuals = self.codebook.residuals(features.descriptors, words)
        return QueryFeatures(features.size, features.points, words, residuals)

    def save(self, path: Path) -> None:
        write_archive(path, _KIND, self.state())

    def state(self) -> State:
        return self.codebook.state()

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        return cls(Codebook.from_state(stored))


@functools.cache
def load_local_coder() -> LocalCoder:
    """With the bundled codebook."""
    return LocalCoder.from_state(read_archive(_BUNDLED, _KIND))
