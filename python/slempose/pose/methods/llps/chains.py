"""The modes of a half body: each a chain from nose to wrist, with its own filters and springs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from slempose._core import mode_chains
from slempose.io.archive import State, Stored
from slempose.learning.clustering import cluster_means
from slempose.pose.arms.halves import Floats, Singles
from slempose.pose.methods.llps.features import CHANNELS, DILATIONS, GRID

PartCells = NDArray[np.int32]

PARTS = ("nose", "neck", "shoulder", "mid_upper_arm", "elbow", "mid_forearm", "wrist")
"""The joints of a half, and the midpoints between them."""
TEMPLATES = np.array([*((part, 0) for part in range(len(PARTS))), (2, 1), (4, 1), (6, 1)], np.int32)
"""Each filter's part and map: a fine one on every part, and a wide one on each joint of the arm."""
SIDE = 5
_WINDOW_SPREADS, _WINDOW_MARGIN = 2.2, 0.5
_FIRST_STIFFNESS = np.array([[0.004], [0.02]])
_NO_BONUS = np.zeros((0, 0, 0, 0), np.float32)


def with_midpoints(halves: Floats) -> Floats:
    """From (..., 4, 2) joints to (..., 7, 2) parts."""
    return (halves[..., [0, 0, 1, 1, 2, 2, 3], :] + halves[..., [0, 1, 1, 2, 2, 3, 3], :]) / 2


def spring_lengths(cells: NDArray[np.number]) -> Floats:
    """From (..., parts, 2) to (..., parts, 2, 2): each part's place, and its offset from the one before."""
    return np.stack([cells, np.diff(cells, axis=-2, prepend=cells[..., :1, :])], axis=-2, dtype=float)


class Layouts(NamedTuple):
    """The best layout of each searched mode on each level."""

    scores: Singles  # (levels, modes)
    cells: PartCells  # (levels, modes, parts, 2)
    shifts: Singles  # likewise: to the peak between cells


@dataclass(frozen=True)
class Chains:
    filters: Singles  # (modes, templates, SIDE, SIDE, CHANNELS)
    stiffness: Singles  # (modes, parts, 2, 2): to the box and to the part before; x and y
    biases: Singles  # (modes,)
    rest: Singles  # like `stiffness`, in cells
    windows: PartCells  # (modes, parts, 4): left, top, columns, rows

    @classmethod
    def untrained(cls, halves: Floats, labels: NDArray[np.intp]) -> "Chains":
        """Empty filters, with windows and springs that fit how the halves of each mode lie in their boxes."""
        lengths = spring_lengths(GRID.to_cells(with_midpoints(halves), 0.0))
        rest = cluster_means(lengths, labels)
        variance = cluster_means((lengths - rest[labels]) ** 2, labels)
        # A small mode's spread is unreliable, so each borrows from the mean of all.
        counts = np.bincount(labels)[:, None, None, None]
        variance = (counts * variance + 20 * variance.mean(axis=0)) / (counts + 20) + 0.25
        reach = _WINDOW_SPREADS * np.sqrt(variance[:, :, 0]) + _WINDOW_MARGIN
        last = np.array(GRID.shape[::-1]) - 1
        low, high = (np.rint(rest[:, :, 0] + sign * reach).clip(0, last) for sign in (-1, 1))
        return cls(
            filters=np.zeros((len(rest), len(TEMPLATES), SIDE, SIDE, CHANNELS), np.float32),
            stiffness=(_FIRST_STIFFNESS / variance).astype(np.float32),
            biases=np.zeros(len(rest), np.float32),
            rest=rest.astype(np.float32),
            windows=np.concatenate([low, high - low + 1], axis=-1).astype(np.int32),
        )

    def __len__(self) -> int:
        return len(self.filters)

    def search(self, maps: Singles, modes: NDArray[np.intp], bonus: Singles = _NO_BONUS) -> Layouts:
        """On one side's maps. `bonus` is (levels, parts, rows, cols), added to the parts' scores."""
        scores, cells, shifts = mode_chains.best_layouts(
            self.filters, TEMPLATES, DILATIONS, self.windows, self.stiffness, self.rest, maps, modes, bonus
        )
        return Layouts(scores + self.biases[modes], cells, shifts)

    def stretches(self, mode: int, cells: PartCells) -> Floats:
        """What a layout's score gains for each unit of `stiffness[mode]`."""
        return -((spring_lengths(cells) - self.rest[mode]) ** 2)

    def score(self, mode: int, cells: PartCells, seen: Singles) -> float:
        """Of a layout whose filters meet the patches `seen`."""
        springs = np.vdot(self.stiffness[mode], self.stretches(mode, cells))
        return float(np.vdot(self.filters[mode], seen) + springs + self.biases[mode])

    def state(self, precision: type = np.float32) -> State:
        return {**vars(self), "filters": self.filters.astype(precision)}

    @classmethod
    def from_state(cls, stored: Stored) -> "Chains":
        filters = stored.array("filters", (None, len(TEMPLATES), SIDE, SIDE, CHANNELS))
        modes = len(filters)
        stored.check(modes, "it has no modes")
        windows = stored.array("windows", (modes, len(PARTS), 4), np.int64)
        corner, extent = windows[..., :2], windows[..., 2:]
        inside = (corner >= 0) & (extent > 0) & (extent <= GRID.shape[::-1] - corner)
        stored.check(inside.all(), "a search window leaves the grid")
        stiffness, rest = (stored.array(name, (modes, len(PARTS), 2, 2)) for name in ("stiffness", "rest"))
        return cls(filters, stiffness, stored.array("biases", (modes,)), rest, windows.astype(np.int32))


def patches(maps: Singles, cells: PartCells) -> Singles:
    """What a mode's filters meet on one level's maps, shaped like those filters."""
    return mode_chains.layout_patches(TEMPLATES, DILATIONS, maps, cells, SIDE)
