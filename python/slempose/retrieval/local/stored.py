"""A picture's features as one row of bytes, 25 for each. A row of zeros has no features."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from slempose.retrieval.local.features import LENGTH, Floats

MOST_FEATURES = 500

ROW = np.dtype(
    [
        ("size", "<u4", 2),
        ("words", "<u2", MOST_FEATURES),
        ("positions", "<u2", (MOST_FEATURES, 2)),
        ("diameters", "u1", MOST_FEATURES),
        ("angles", "u1", MOST_FEATURES),
        ("lengths", "u1", MOST_FEATURES),  # 0 marks an unused place.
        ("signs", "u1", (MOST_FEATURES, LENGTH // 8)),
    ]
)
_STEPS_PER_PIXEL, _STEPS_PER_OCTAVE, _STEPS_PER_RADIAN, _STEPS_PER_LENGTH = 32, 24, 128 / math.pi, 200


def feature_count(row: NDArray[np.uint8]) -> int:
    return int(np.count_nonzero(row.view(ROW)[0]["lengths"]))


@dataclass(frozen=True)
class StoredFeatures:
    """As `Features`, but each descriptor is its word, and the length and signs of its residual."""

    size: tuple[int, int]
    points: Floats
    words: NDArray[np.uint16]
    lengths: Floats
    signs: NDArray[np.uint8]

    @property
    def residuals(self) -> Floats:
        """The best guess at them. The signs of a random direction keep sqrt(2 / pi) of its length."""
        signs = np.unpackbits(self.signs, axis=1, bitorder="little") * np.float32(2) - 1
        return signs * (self.lengths * math.sqrt(2 / math.pi / LENGTH))[:, None]

    def to_row(self) -> NDArray[np.uint8]:
        row, used = np.zeros(1, ROW), slice(len(self.words))
        fields = row[0]
        fields["size"], fields["words"][used], fields["signs"][used] = self.size, self.words, self.signs
        fields["positions"][used] = np.rint(self.points[:, :2] * _STEPS_PER_PIXEL)
        fields["diameters"][used] = np.rint(np.log2(self.points[:, 2]) * _STEPS_PER_OCTAVE).clip(0, 255)
        fields["angles"][used] = np.rint(self.points[:, 3] * _STEPS_PER_RADIAN) % 256
        fields["lengths"][used] = np.rint(self.lengths * _STEPS_PER_LENGTH).clip(1, 255)
        return row.view(np.uint8)

    @classmethod
    def from_row(cls, row: NDArray[np.uint8]) -> Self:
        fields = row.view(ROW)[0]
        used = slice(feature_count(row))
        points = np.empty((used.stop, 4), np.float32)
        points[:, :2] = fields["positions"][used] / _STEPS_PER_PIXEL
        points[:, 2] = np.exp2(fields["diameters"][used] / _STEPS_PER_OCTAVE)
        points[:, 3] = fields["angles"][used] / _STEPS_PER_RADIAN
        width, height = fields["size"].tolist()
        lengths = fields["lengths"][used] / np.float32(_STEPS_PER_LENGTH)
        return cls((width, height), points, fields["words"][used], lengths, fields["signs"][used])
