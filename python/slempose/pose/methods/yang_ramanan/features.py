"""HOG on a grid around the torso box, at any scale."""

import numpy as np

from slempose._core.hog import hog
from slempose.io.images import Rgb
from slempose.pose.arms.gist import Grid
from slempose.pose.arms.halves import Floats, Singles

GRID = Grid(cell=0.15, half_cols=16, rows_above=11, rows_below=21)
"""Where the centres of parts may lie."""
SIDE, CHANNELS = 5, 32
_CELL_PIXELS = 8
_MARGIN = SIDE // 2 + 1  # Half a filter, and the ring of cells that HOG drops.
# Centred features share no large component, which would slow coordinate descent down.
_TYPICAL_CELL = np.repeat(np.array([0.085, 0.135, 0.18, 0], np.float32), [18, 9, 4, 1])


def describe(image: Rgb, box: Floats, level: float, *, mirrored: bool = False) -> Singles:
    """The cells of `GRID` and half a filter beyond. A level is the log of a factor on the box's width."""
    pixels = GRID.crop(image, box, _CELL_PIXELS, _MARGIN, level=level, mirrored=mirrored)
    return hog(pixels, _CELL_PIXELS) - _TYPICAL_CELL
