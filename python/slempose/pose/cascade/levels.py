"""The coarse-to-fine cascade: each level refines the surviving states, and prunes them by max-marginals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from slempose._core import limb_cascade as _kernels
from slempose.inference import prune
from slempose.io.archive import State, Stored
from slempose.pose.cascade.detectors import ScoreMap, States
from slempose.pose.limbs import grid
from slempose.pose.limbs.grid import ANGLES, PARENTS, PARTS, SIDE

Scores = NDArray[np.float32]

GRIDS = np.array(
    [
        (12, 10, 10),
        (24, 10, 10),
        (24, 10, 20),
        (24, 20, 20),
        (24, 20, 40),
        (24, 40, 40),
        (24, 40, 80),
        (24, 80, 80),
    ]
)
"""Angles, rows and columns of each level."""
COVERED = GRIDS[-1] // GRIDS
"""How many of the finest states one of each level spans, along each axis."""
REACH = 0.2
"""How far a limb may stray from where its parent expects it, as a share of the crop."""
MOST_STATES = 4000
_FEWEST_STATES = 12
_LARGEST_WEIGHT = 100
ALPHA_RANGE = (-1e4, 1)


class Survivors(NamedTuple):
    """One part's states at one level."""

    states: States
    margins: Scores
    """Each state's max-marginal, less the best one."""


@dataclass(frozen=True, eq=False)
class Geometry:
    """What the levels share."""

    rests: Scores
    """(parts, parent's angle, 2): the usual offset from the parent's anchor, in cells."""
    score_ranges: Scores
    """(parts, 2): the span over which detector scores are binned."""

    @cached_property
    def models(self) -> list[_kernels.LevelModel]:
        """By level."""
        return [self._model(level) for level in range(len(GRIDS))]

    def state(self) -> State:
        return {"rests": self.rests, "score_ranges": self.score_ranges}

    def __getstate__(self) -> State:
        return self.state()  # The models cannot be pickled.

    def _model(self, level: int) -> _kernels.LevelModel:
        merged = COVERED[level, 0]
        axes = grid.along(grid.ANGLE_STEP * np.arange(ANGLES).reshape(-1, merged).mean(axis=1))
        rests = self.rests.reshape(PARTS, -1, merged, 2).mean(axis=2) / SIDE
        return _kernels.LevelModel(PARENTS, GRIDS[level].tolist(), axes, rests, self.score_ranges, REACH)

    @classmethod
    def from_state(cls, stored: Stored) -> "Geometry":
        rests = stored.array("rests", (PARTS, ANGLES, 2), within=(-SIDE, SIDE))
        return cls(rests, stored.array("score_ranges", (PARTS, 2)))


@dataclass(frozen=True, eq=False)
class Level:
    weights: Scores
    alphas: Scores
    """Per part: where the threshold lies, from the mean max-marginal (0) to the best (1)."""
    most_states: NDArray[np.int32]
    """Per part: a bound on the list, and so on the time, whatever the picture."""

    def prune(self, lists: Sequence[tuple[States, Scores]], marginals: Sequence[Scores]) -> list[Survivors]:
        """Never prunes a part to nothing: whatever the threshold, its best few states stay."""
        survivors = []
        for (states, _), values, alpha, most in zip(
            lists, marginals, self.alphas, self.most_states, strict=True
        ):
            margins = values - values.max()
            passing = np.count_nonzero(prune(margins, alpha))
            count = min(max(passing, _FEWEST_STATES), most, np.count_nonzero(margins > -np.inf))
            kept = np.sort(np.argsort(-margins, kind="stable")[:count])
            survivors.append(Survivors(states[kept], margins[kept]))
        return survivors

    @classmethod
    def from_state(cls, stored: Stored, model: _kernels.LevelModel) -> "Level":
        length = sum(rows * columns for rows, columns in model.table_shapes())
        return cls(
            stored.array("weights", (PARTS, length), within=(-_LARGEST_WEIGHT, _LARGEST_WEIGHT)),
            stored.array("alphas", (PARTS,), within=ALPHA_RANGE),
            stored.array("most_states", (PARTS,), np.int32, within=(1, MOST_STATES)),
        )


@dataclass(frozen=True, eq=False)
class Cascade:
    geometry: Geometry
    levels: Sequence[Level]

    def run(self, maps: Sequence[ScoreMap]) -> Iterator[list[Survivors]]:
        """Each level's survivors, part by part."""
        survivors = None
        for number, level in enumerate(self.levels):
            lists = refine(survivors, number, maps)
            survivors = level.prune(lists, self.geometry.models[number].max_marginals(level.weights, lists))
            yield survivors

    def state(self) -> State:
        return {"geometry": self.geometry.state(), "levels": [vars(level) for level in self.levels]}

    @classmethod
    def from_state(cls, stored: Stored) -> "Cascade":
        geometry, levels = Geometry.from_state(stored.section("geometry")), stored.sections("levels")
        stored.check(len(levels) == len(GRIDS), f"its cascade has {len(levels)} levels")
        return cls(geometry, list(map(Level.from_state, levels, geometry.models)))


def refine(
    survivors: Sequence[Survivors] | None, level: int, maps: Sequence[ScoreMap]
) -> list[tuple[States, Scores]]:
    """The states of a level inside those of the one before, and their max-pooled detector scores."""
    split = GRIDS[0] if survivors is None else GRIDS[level] // GRIDS[level - 1]
    coarse = (
        [np.zeros((1, 3), np.int32)] * PARTS if survivors is None else [each.states for each in survivors]
    )
    return [
        _kernels.refine(states, split.tolist(), COVERED[level].tolist(), own.scores, own.top, own.left)
        for states, own in zip(coarse, maps, strict=True)
    ]


def to_sticks(states: States, level: int, length: float | grid.Array) -> grid.Array:
    """(states, 2, 2) on the finest grid, from the middle of each of a level's states."""
    angles, rows, columns = ((states + 0.5) * COVERED[level] - 0.5).T
    anchors = np.column_stack([columns, rows])
    return np.stack(
        [anchors, anchors + np.asarray(length)[..., None] * grid.along(grid.ANGLE_STEP * angles)], axis=1
    )
