"""The square of a picture that a network looks at."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.io.images import Rgb
from slempose.pose.crop import Crop, Points, resample, rotation

_WHITE = 235
_MAX_GAIN = 4.0


@dataclass(frozen=True, eq=False)
class Window:
    centre: Points
    side: float
    turn: float = 0.0
    """Radians, clockwise."""

    @classmethod
    def around(cls, box: NDArray[np.float64], margin: float = 1.0) -> Self:
        return cls((box[:2] + box[2:]) / 2, margin * float((box[2:] - box[:2]).max()))

    @property
    def square(self) -> NDArray[np.float64]:
        """Its box, as though it were not turned."""
        return np.concatenate([self.centre - self.side / 2, self.centre + self.side / 2])

    def placement(self, size: int, *, mirrored: bool = False) -> NDArray[np.float64]:
        """The affine map to the picture from `size` x `size` pixels, or cells, that fill the window."""
        linear = rotation(self.turn) * self.side / size * (-1 if mirrored else 1, 1)
        return np.column_stack([linear, self.centre - linear.sum(axis=1) * (size - 1) / 2])

    def crop(self, image: Rgb, size: int) -> Crop:
        return resample(image, self.placement(size), (size, size))


def brightened(image: Rgb) -> Rgb:
    """A dim picture scaled up until its highlights are nearly white."""
    samples = image[::4, ::4].ravel()
    rank = int(0.99 * len(samples))
    gain = _WHITE / max(float(np.partition(samples, rank)[rank]), _WHITE / _MAX_GAIN)
    return np.asarray(cv2.convertScaleAbs(image, alpha=gain), np.uint8) if gain > 1 else image
