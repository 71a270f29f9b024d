"""Heat maps as distributions over cells. Points are (x, y), with whole numbers at cells' centres."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose._core import heat_maps as _kernels
from slempose.pose.crop import Points

_LOG_FLOOR = math.log(1e-9)


@dataclass(frozen=True, eq=False)
class HeatMaps:
    chances: NDArray[np.float32]
    """(joints, rows, columns): positive, and each joint's sum to 1."""
    bounded: bool = False
    """No joint lies beyond the border. Otherwise a peak on it is taken to be cut off there."""

    @classmethod
    def from_logits(cls, logits: NDArray[np.floating], *, bounded: bool = False) -> Self:
        below_peak = logits - logits.max(axis=(1, 2), keepdims=True)
        chances = np.exp(below_peak.clip(_LOG_FLOOR, 0, out=below_peak), dtype=np.float32)
        chances /= chances.sum(axis=(1, 2), keepdims=True)
        return cls(chances, bounded)

    def logs(self) -> NDArray[np.float32]:
        return np.log(self.chances)

    def peaks(self, count: int = 1) -> NDArray[np.int64]:
        """(joints, count, 2): the highest local maxima, best first; where they run out, the best again."""
        heights = self._local_maxima().reshape(len(self.chances), -1)
        cells = np.empty((len(heights), count), np.int64)
        joints = np.arange(len(heights))
        for rank in range(count):
            best = heights.argmax(axis=1)
            cells[:, rank] = np.where(heights[joints, best] > 0, best, cells[:, 0])
            heights[joints, best] = 0
        return np.stack(np.divmod(cells, self.chances.shape[2])[::-1], axis=-1)

    def has_lone_peak(self, ratio: float) -> NDArray[np.bool_]:
        """For each joint, whether its best peak is `ratio` times as high as any other, and as most cells."""
        lone = []
        for chances, maxima in zip(self.chances, self._local_maxima(), strict=True):
            top = chances.max()
            # Noise or a flat top gives one hill several maxima.
            hills = cv2.connectedComponents((chances > top / 2).astype(np.uint8))[1]
            rival = maxima.max(where=hills != hills.flat[chances.argmax()], initial=0)
            lone.append(rival < top / ratio and np.count_nonzero(chances > top / ratio) < chances.size / 2)
        return np.array(lone)

    def refined(self, cells: NDArray[np.int64], bandwidth: float) -> Points:
        """(joints, points, 2) cells moved to the nearest mode by mean shift, by at most `bandwidth` cells."""
        return _kernels.mean_shift(self.chances, cells, bandwidth, self.bounded)

    def nearest_cells(self, points: Points) -> NDArray[np.int64]:
        return np.rint(points).clip(0, np.array(self.chances.shape[:0:-1]) - 1).astype(np.int64)

    def mass_near(self, points: Points, radius: float) -> NDArray[np.float64]:
        """For one point per joint, the chance that the joint is within `radius` cells of it."""
        return _kernels.mass_near(self.chances, points, radius)

    def _local_maxima(self) -> NDArray[np.float32]:
        """The chances where no neighbour's is higher, and 0 elsewhere."""
        around = np.array([cv2.dilate(each, np.ones((3, 3), np.uint8)) for each in self.chances])
        return np.where(self.chances >= around, self.chances, 0)


def values_at(maps: NDArray[np.floating], cells: NDArray[np.int64]) -> NDArray[np.float64]:
    """Each joint's map at its (joints, points, 2) cells."""
    return maps[np.arange(len(maps))[:, None], cells[..., 1], cells[..., 0]].astype(np.float64)
