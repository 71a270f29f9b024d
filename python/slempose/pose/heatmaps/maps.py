"""Heat maps as distributions over cells. Points are (x, y), with whole numbers at cells' centres."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.pose.crop import Points

_FLOOR = 1e-9
_MEAN_SHIFT_STEPS = 6


@dataclass(frozen=True, eq=False)
class HeatMaps:
    chances: NDArray[np.float32]
    """(joints, rows, columns): positive, and each joint's sum to 1."""

    @classmethod
    def from_logits(cls, logits: NDArray[np.floating]) -> Self:
        below_peak = logits - logits.max(axis=(1, 2), keepdims=True)
        chances = np.exp(np.maximum(below_peak, np.log(_FLOOR)), dtype=np.float32)
        return cls(chances / chances.sum(axis=(1, 2), keepdims=True))

    def logs(self) -> NDArray[np.float32]:
        return np.log(self.chances)

    def peaks(self, count: int = 1) -> NDArray[np.int64]:
        """(joints, count, 2): the highest local maxima, best first; where they run out, the best again."""
        around = np.array([cv2.dilate(each, np.ones((3, 3), np.uint8)) for each in self.chances])
        heights = np.where(self.chances >= around, self.chances, 0).reshape(len(around), -1)
        cells = np.empty((len(heights), count), np.int64)
        joints = np.arange(len(heights))
        for rank in range(count):
            best = heights.argmax(axis=1)
            cells[:, rank] = np.where(heights[joints, best] > 0, best, cells[:, 0])
            heights[joints, best] = 0
        return np.stack(np.divmod(cells, self.chances.shape[2])[::-1], axis=-1)

    def refined(self, cells: NDArray[np.int64], bandwidth: float) -> Points:
        """(joints, points, 2) cells moved to the nearest mode by mean shift, by at most `bandwidth` cells."""
        points, chances = cells.astype(np.float64), self.chances.astype(np.float64)
        rows, columns = (np.arange(length) for length in self.chances.shape[1:])
        for _ in range(_MEAN_SHIFT_STEPS):
            across = np.exp(-0.5 * ((columns - points[..., :1]) / bandwidth).clip(-12, 12) ** 2)
            down = np.exp(-0.5 * ((rows - points[..., 1:]) / bandwidth).clip(-12, 12) ** 2)
            by_column = (down @ chances) * across
            by_row = (across @ chances.swapaxes(1, 2)) * down
            means = np.stack([by_column @ columns, by_row @ rows], axis=-1) / by_row.sum(-1, keepdims=True)
            points = means.clip(cells - bandwidth, cells + bandwidth)
        return points

    def nearest_cells(self, points: Points) -> NDArray[np.int64]:
        return np.rint(points).clip(0, np.array(self.chances.shape[:0:-1]) - 1).astype(np.int64)

    def mass_near(self, points: Points, radius: float) -> NDArray[np.float64]:
        """For one point per joint, the chance that the joint is within `radius` cells of it."""
        rows, columns = (np.arange(length) for length in self.chances.shape[1:])
        distances = np.sqrt((columns - points[:, :1, None]) ** 2 + (rows[:, None] - points[:, 1:, None]) ** 2)
        return (self.chances * (radius + 0.5 - distances).clip(0, 1)).sum(axis=(1, 2)).clip(0, 1)


def values_at(maps: NDArray[np.floating], cells: NDArray[np.int64]) -> NDArray[np.float64]:
    """Each joint's map at its (joints, points, 2) cells."""
    return maps[np.arange(len(maps))[:, None], cells[..., 1], cells[..., 0]].astype(np.float64)
