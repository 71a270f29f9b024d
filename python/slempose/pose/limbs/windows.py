"""Sliding limb-shaped windows over a subject at 24 rotations.

A window is a block of descriptor cells in the limb's own frame, in which the limb points down. The two arms
share their detectors: the right arm's is the mirror image of the left's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from slempose._core.hog import hog
from slempose.io.images import Rgb
from slempose.pose.crop import CropRegion, warp
from slempose.pose.limbs import grid
from slempose.pose.limbs.grid import ACROSS, ALONG, ANGLES, SIDE, Array

Cells = NDArray[np.float32]
Pixels = NDArray[np.uint8]

PIXELS_PER_STATE = 3
CELL = 6
"""Pixels between descriptors; a torso box is 9.5 cells wide."""

_MARGIN_STATES = 16
_MARGIN = _MARGIN_STATES / grid.CELLS_PER_TORSO_WIDTH
_FRAMING = CropRegion(
    grid.FRAMING.half_width + _MARGIN, grid.FRAMING.above + _MARGIN, grid.FRAMING.below + _MARGIN
)
CROP_SIDE = (SIDE + 2 * _MARGIN_STATES) * PIXELS_PER_STATE
# Anchors are scored on a square of cells, turned about the grid's centre, that covers the inscribed circle.
_REACH = SIDE * PIXELS_PER_STATE // (2 * CELL)
_GRID_CENTRE = (SIDE - 1) / 2


@dataclass(frozen=True)
class LimbWindow:
    rows: int
    columns: int
    lead: int
    """Rows before the anchor, which lies on a cell corner, midway across."""
    parts: tuple[int, ...]
    """The part that it detects, and then the part that its mirror image does."""
    angles: Sequence[int] = range(ANGLES)
    """Other angles get the lowest score."""


WINDOWS = (
    LimbWindow(14, 14, 3, (grid.TORSO,), (21, 22, 23, 0, 1, 2, 3)),
    LimbWindow(12, 10, 2, (grid.HEAD,), range(8, 17)),
    LimbWindow(12, 8, 2, (grid.LEFT_UPPER_ARM, grid.RIGHT_UPPER_ARM)),
    LimbWindow(12, 6, 2, (grid.LEFT_FOREARM, grid.RIGHT_FOREARM)),
)


@dataclass(frozen=True)
class CellDescriptor:
    describe: Callable[[Pixels], NDArray]
    """Gives one vector per CELL pixels, less `border` cells all round."""
    border: int
    mirror_channels: Sequence[int]
    """The permutation of channels that goes with reversing the columns."""
    turn_channels: Sequence[int]
    """The one that goes with half a turn, which spares describing half of the angles."""

    def mirrored(self, windows: NDArray[np.generic]) -> NDArray:
        return windows[..., ::-1, :][..., self.mirror_channels]

    def turned(self, windows: NDArray[np.generic]) -> NDArray:
        return windows[..., ::-1, ::-1, :][..., self.turn_channels]


def _hog_cells(pixels: Pixels) -> Cells:
    return hog(pixels, CELL)


HOG = CellDescriptor(
    _hog_cells,
    border=1,
    mirror_channels=[
        *((9 - k) % 18 for k in range(18)),
        *(18 + -k % 9 for k in range(9)),
        *(28, 27, 30, 29, 31),
    ],
    turn_channels=[*((9 + k) % 18 for k in range(18)), *range(18, 27), 30, 29, 28, 27, 31],
)


class WindowScorer(Protocol):
    def respond(self, cells: NDArray, turned: bool) -> Cells:
        """Scores (the window's parts, rows, columns) at every place where the window fits.

        With `turned`, the scores of the window turned by half a circle.
        """


def crop_subject(image: Rgb, box: Array) -> Rgb:
    """The grid's region with a margin, at PIXELS_PER_STATE."""
    return _FRAMING.crop(image, box, (CROP_SIDE, CROP_SIDE)).image


def to_crop(points: Array) -> Array:
    """From grid coordinates to the pixels of `crop_subject`."""
    return (points + _MARGIN_STATES + 0.5) * PIXELS_PER_STATE - 0.5


def cut_windows(crop: Pixels, sticks: Array, window: LimbWindow, descriptor: CellDescriptor) -> Cells:
    """(sticks, rows, columns, channels): what the window meets at each stick's anchor and angle."""
    radians = grid.directions(sticks)
    shape, corner = (window.rows, window.columns), (window.lead, window.columns // 2)
    frames = zip(to_crop(sticks[:, 0]), grid.across(radians), grid.along(radians), strict=True)
    return np.array([_describe_turned(crop, *frame, shape, corner, descriptor) for frame in frames])


def score_limbs(crop: Pixels, detectors: Sequence[WindowScorer], descriptor: CellDescriptor) -> Cells:
    """Detector scores (parts, angles, rows, columns), for one detector per entry of WINDOWS."""
    scores = np.empty((grid.PARTS, ANGLES, SIDE, SIDE), np.float32)
    half_rows = _REACH + max(window.rows - window.lead for window in WINDOWS)
    half_columns = _REACH + max(window.columns for window in WINDOWS) // 2
    centre = to_crop(np.full(2, _GRID_CENTRE))
    for angle in range(ANGLES // 2):
        corner = (half_rows, half_columns)
        shape = (2 * half_rows, 2 * half_columns)
        cells = _describe_turned(crop, centre, ACROSS[angle], ALONG[angle], shape, corner, descriptor)
        linear = np.array([ACROSS[angle], ALONG[angle]]) * PIXELS_PER_STATE / CELL
        to_responses = np.column_stack([linear, _REACH - linear.sum(axis=1) * _GRID_CENTRE])
        for window, detector in zip(WINDOWS, detectors, strict=True):
            for turned in (False, True):
                if (target := angle + turned * ANGLES // 2) not in window.angles:
                    continue
                top = half_rows - _REACH - (window.rows - window.lead if turned else window.lead)
                left = half_columns - _REACH - window.columns // 2
                region = cells[
                    top : top + 2 * _REACH + window.rows, left : left + 2 * _REACH + window.columns
                ]
                for part, responses in zip(window.parts, detector.respond(region, turned), strict=True):
                    lowest = float(responses.min())
                    scores[part, target] = warp(responses, to_responses, (SIDE, SIDE), outside=lowest)
    for window in WINDOWS:
        if unscored := [angle for angle in range(ANGLES) if angle not in window.angles]:
            scores[window.parts[0], unscored] = scores[window.parts[0], list(window.angles)].min()
    return scores


def _describe_turned(
    crop: Pixels,
    anchor: Array,
    across: Array,
    along: Array,
    shape: tuple[int, int],
    corner: tuple[int, int],
    descriptor: CellDescriptor,
) -> Cells:
    """`shape` cells along the given axes, with the top left corner of cell `corner` at `anchor`."""
    rows, columns = (CELL * (cells + 2 * descriptor.border) for cells in shape)
    y, x = (CELL * (cells + descriptor.border) - 0.5 for cells in corner)
    to_source = np.column_stack([across, along, anchor - x * across - y * along])
    return descriptor.describe(warp(crop, to_source, (columns, rows)))
