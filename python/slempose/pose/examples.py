"""Labelled subjects, as every reader gives them and every trainer takes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Point = tuple[float, float]
_UNLABELLED = (np.nan, np.nan)


@dataclass(frozen=True, kw_only=True, eq=False)
class Example:
    """One subject in one picture. Pixels count from 0; "left" is the subject's own left."""

    image: Path
    box: NDArray[np.float64]
    """The torso box, converted from the data set's own kind if need be."""
    joints: Mapping[str, Point]
    """The labelled joints only, by COCO's names."""
    sticks: Mapping[str, tuple[Point, Point]] = field(default_factory=dict)
    """Limbs by the names in `skeleton.STICKS`, proximal end first."""
    group: str = ""
    """The film, episode or clip. Validation holds out whole groups."""
    frame: int | None = None
    track_id: int | None = None
    """In labelled video, which of its group's subjects this is."""
    image_id: int | str | None = None
    """COCO's id of the picture, by which result files refer to it."""

    def points(self, names: Sequence[str]) -> NDArray[np.float64]:
        """Shaped (joints, 2), NaN where not labelled."""
        return np.array([self.joints.get(name, _UNLABELLED) for name in names], np.float64).reshape(-1, 2)

    def segments(self, names: Sequence[str]) -> NDArray[np.float64]:
        """Shaped (limbs, 2, 2), NaN where not labelled."""
        ends = [self.sticks.get(name, (_UNLABELLED, _UNLABELLED)) for name in names]
        return np.array(ends, np.float64).reshape(-1, 2, 2)

    def size(self, between: tuple[str, str]) -> float:
        """What errors are divided by: the distance between two joints, or else the torso stick's length."""
        ends = self.points(between)
        if np.isnan(ends).any():
            ends = self.segments(["torso"])[0]
        return float(np.linalg.norm(ends[0] - ends[1]))


@dataclass(frozen=True, kw_only=True)
class PoseDataset:
    """A data set's official split."""

    name: str
    train: Sequence[Example]
    test: Sequence[Example]
    labels_sticks: bool = False
    """True if its makers labelled sticks with unordered ends, and the joints are derived from those."""
    sides_by_position: bool = False
    """True if people may face away. Labels and predictions then call the side further right "left"."""
