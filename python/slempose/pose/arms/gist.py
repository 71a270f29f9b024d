"""Compact HOG, and whole-person descriptors made of it.

HOG's 31 channels are redundant. Their Fourier coefficients over orientation hold nearly everything in
17, and mirroring the picture only changes some of their signs.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from slempose._core.hog import hog
from slempose.io.images import Rgb
from slempose.pose.arms.halves import Floats
from slempose.pose.crop import CropRegion

CELL = 6
"""Pixels to the side of a cell."""
HARMONICS = 17
_ORDERS = (np.arange(HARMONICS) + 1) // 2
_IS_SINE = (np.arange(HARMONICS) % 2 == 0) & (_ORDERS > 0)
MIRROR_SIGNS = np.where((_ORDERS % 2 == 0) == _IS_SINE, -1, 1).astype(np.float32)
_TYPICAL_STRENGTH = 0.48


def _harmonic_basis() -> NDArray[np.float32]:
    """(32, HARMONICS). Odd orders tell dark-to-light from light-to-dark, so they need the signed bins."""
    phases = np.outer(np.arange(18) * np.pi / 9, _ORDERS)
    waves = np.where(_IS_SINE, np.sin(phases), np.cos(phases))
    signed, unsigned = waves * (_ORDERS % 2), waves[:9] * (1 - _ORDERS % 2)
    basis = np.concatenate([signed, unsigned, np.zeros((5, HARMONICS))])
    return (basis / np.linalg.norm(basis, axis=0)).astype(np.float32)


HARMONIC_BASIS = _harmonic_basis()


def harmonics(image: Rgb) -> NDArray[np.float32]:
    """(rows, cols, HARMONICS), about zero on average, without the ring of cells at the border."""
    cells = hog(image, CELL)
    compact = (cells.reshape(-1, cells.shape[2]) @ HARMONIC_BASIS).reshape(*cells.shape[:2], -1)
    compact[..., 0] -= _TYPICAL_STRENGTH
    return compact


@dataclass(frozen=True)
class Grid:
    """Square cells around a torso box, as many to the left of its middle as to the right."""

    cell: float
    """In widths of the box."""
    half_cols: int
    rows_above: int
    rows_below: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows_above + self.rows_below, 2 * self.half_cols

    @property
    def origin(self) -> Floats:
        """The (x, y) of the middle of the box's top edge, with whole numbers at cell centres."""
        return np.array([self.half_cols, self.rows_above]) - 0.5

    def to_cells(self, points: Floats, level: float | Floats) -> Floats:
        """From widths of the box to the cells about a box that is `exp(level)` times as wide."""
        return points / (self.cell * np.exp(level)) + self.origin

    def from_cells(self, cells: NDArray[np.number], level: float | Floats) -> Floats:
        return (cells - self.origin) * self.cell * np.exp(level)

    def crop(
        self,
        image: Rgb,
        box: Floats,
        cell_pixels: int,
        margin: int,
        *,
        level: float = 0.0,
        mirrored: bool = False,
        turn: float = 0.0,
    ) -> Rgb:
        """The pixels of the cells, and of `margin` more all round."""
        extents = np.array([self.half_cols, self.rows_above, self.rows_below]) + margin
        rows, cols = (cell_pixels * (count + 2 * margin) for count in self.shape)
        framing = CropRegion(*extents * self.cell * np.exp(level))
        return framing.crop(image, box, (cols, rows), mirrored=mirrored, turn=turn).image

    def harmonics(self, image: Rgb, box: Floats, turn: float = 0.0) -> NDArray[np.float32]:
        return harmonics(self.crop(image, box, CELL, 1, turn=turn))


@dataclass(frozen=True)
class Gist:
    """One vector for each side of a person: the low harmonics of a grid, from `first_col` on."""

    grid: Grid
    channels: int
    first_col: int = 0

    @property
    def length(self) -> int:
        rows, cols = self.grid.shape
        return rows * (cols - self.first_col) * self.channels

    def describe(self, image: Rgb, box: Floats) -> NDArray[np.float32]:
        """(2, length): as seen, and mirrored."""
        cells = self.grid.harmonics(image, box)[..., : self.channels]
        sides = np.stack([cells, cells[:, ::-1] * MIRROR_SIGNS[: self.channels]])
        return sides[:, :, self.first_col :].reshape(2, -1)
