"""The maps that the filters see: compact HOG and colour cues, at a few scales around the box."""

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.io.images import Rgb
from slempose.pose.arms.gist import HARMONICS, MIRROR_SIGNS, Grid
from slempose.pose.arms.halves import Floats, moved
from slempose.pose.methods.llps.cues import CUES, Planes, cue_planes, cues_on_cells

GRID = Grid(cell=0.15, half_cols=15, rows_above=9, rows_below=19)
"""An upper arm spans about 6.7 cells on the level that fits the person."""
CHANNELS = HARMONICS + len(CUES)
DILATIONS = np.array([1, 3], np.int32)
"""A fine map for each part's own look, and a smoothed one on which a filter spans the whole arm."""
_GAIN = np.float32(0.3)
_CONTEXT_KERNEL = np.array([1, 1, 1], np.float32) / 3 * 1.2
_SIGNS = np.concatenate([MIRROR_SIGNS, np.ones(len(CUES), np.float32)])


def feature_maps(
    image: Rgb, box: Floats, levels: Floats, skin_table: Planes | None, turn: float = 0.0
) -> NDArray[np.float32]:
    """(sides, levels, maps, rows, cols, channels). A level is the log of a factor on the box's width.

    Without a `skin_table`, the channels of the cues are zero.
    """
    planes = None if skin_table is None else cue_planes(image, box, skin_table, turn)
    maps = np.zeros((2, len(levels), len(DILATIONS), *GRID.shape, CHANNELS), np.float32)
    for (fine, context), level in zip(maps[0], levels, strict=True):
        fine[..., :HARMONICS] = GRID.harmonics(image, moved(box, np.array([0, 0, level])), turn)
        if planes is not None:
            fine[..., HARMONICS:] = cues_on_cells(planes, GRID, float(np.exp(level)))
        fine *= _GAIN
        cv2.sepFilter2D(fine, -1, _CONTEXT_KERNEL, _CONTEXT_KERNEL, dst=context)
    np.multiply(maps[0, :, :, :, ::-1], _SIGNS, out=maps[1])
    return maps
