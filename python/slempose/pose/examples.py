"""Labelled subjects, as every reader gives them and every trainer takes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from slempose.pose.boxes import bounds

Point = tuple[float, float]
_UNLABELLED = (np.nan, np.nan)


@dataclass(frozen=True, kw_only=True, eq=False)
class Example:
    """One subject in one picture. Pixels count from 0; "left" is the subject's own left."""

    image: Path
    box: NDArray[np.float64]
    """For upright people a torso box, converted if need be; for other subjects, a rough one."""
    joints: Mapping[str, Point]
    """The labelled joints only. A person's go by COCO's names."""
    true_sides: Mapping[str, Point] | None = None
    """The joints as the file has them, if `joints` names the sides as though the subject faced the camera."""
    hidden: frozenset[str] = frozenset()
    """The joints that have a position, but are marked as covered."""
    extent: NDArray[np.float64] | None = None
    """The box around the whole subject, if the data set has one."""
    sticks: Mapping[str, tuple[Point, Point]] = field(default_factory=dict)
    """Torso, head, and limbs such as "left_upper_arm" and "left_forearm", proximal end first."""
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

    def own_points(self, names: Sequence[str]) -> NDArray[np.float64]:
        """`points` by the subject's own left and right, where the data set knows those."""
        return (self if self.true_sides is None else replace(self, joints=self.true_sides)).points(names)

    def segments(self, names: Sequence[str]) -> NDArray[np.float64]:
        """Shaped (limbs, 2, 2), NaN where not labelled."""
        ends = [self.sticks.get(name, (_UNLABELLED, _UNLABELLED)) for name in names]
        return np.array(ends, np.float64).reshape(-1, 2, 2)

    def outline(self) -> NDArray[np.float64]:
        """`extent`, or else the box around the labelled joints."""
        return bounds(self.points(list(self.joints))) if self.extent is None else self.extent

    def size(self, between: tuple[str, str] | None) -> float:
        """What errors are divided by: the distance between two joints, or else the torso stick's length.

        With None, half the greatest distance between two joints.
        """
        if between is None:
            return half_spans(self.points(list(self.joints))[None]).item() or np.nan
        ends = self.points(between)
        if np.isnan(ends).any():
            ends = self.segments(["torso"])[0]
        return float(np.linalg.norm(ends[0] - ends[1]))


def half_spans(poses: NDArray[np.float64]) -> NDArray[np.float64]:
    """For (poses, joints, 2), half the greatest distance between two joints that are not NaN."""
    points = poses[..., 0] + 1j * poses[..., 1]
    return np.array([np.nan_to_num(np.abs(each - each[:, None])).max(initial=0) / 2 for each in points])


@dataclass(frozen=True, kw_only=True, eq=False)
class Scene:
    """One picture and the boxes around its subjects, whether or not their joints are labelled."""

    image: Path
    extents: NDArray[np.float64]
    """(subjects, 4); there may be none."""
    frame: int | None = None
    complete: bool = True
    """False if the picture may show further subjects."""


@dataclass(frozen=True, kw_only=True)
class Labelling:
    """What a data set says of its skeleton."""

    names: tuple[str, ...] = ()
    """In its own order; empty if it states none."""
    links: tuple[tuple[str, str], ...] = ()
    """They may form cycles, and leave joints out."""
    upright_people: bool = True
    """False for animals, hands, tools, or people who are often sideways. Torso boxes mean nothing then."""


@dataclass(frozen=True, kw_only=True)
class PoseDataset:
    """A data set's official split, from `read_pose_dataset`. Without one, `train` and `test` are alike."""

    name: str
    train: Sequence[Example]
    test: Sequence[Example]
    labelling: Labelling = Labelling()
    scenes: Sequence[Scene] = ()
    """The training pictures with all their boxes, if the data set says more of them than `train` does."""
    labels_sticks: bool = False
    """True if its makers labelled sticks with unordered ends, and the joints are derived from those."""
    sides_by_position: bool = False
    """True if people may face away. Labels and predictions then call the side further right "left"."""
