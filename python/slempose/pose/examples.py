"""Labelled subjects, as every reader gives them and every trainer takes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from slempose.pose.boxes import bounds
from slempose.pose.joint_names import ARM_JOINTS

Point = tuple[float, float]
Sides = Literal["own", "shoulders", "arms"]
"""The subject's own; or all exchanged if the left shoulder is on the picture's left; or, as in FLIC, only the
arms exchanged, if the whole left arm is."""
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
    extent: NDArray[np.float64] | None = None
    """The box around the whole subject, if the data set has one."""
    area: float | None = None
    """The pixels that the subject covers, if the data set says. COCO's AP scales errors by it."""
    hidden: frozenset[str] = frozenset()
    """Joints that have a label, but cannot be seen. Their sides are the subject's own."""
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


class Unjointed(NamedTuple):
    """A subject, or a crowd of them, that has a box but no labelled joint."""

    box: NDArray[np.float64]
    area: float | None = None
    crowd: bool = False


@dataclass(frozen=True, kw_only=True, eq=False)
class Scene:
    """One picture as a locator sees it, with or without subjects."""

    image: Path
    extents: NDArray[np.float64]
    """(subjects, 4): around each whole subject, with or without joints. Crowds are left out."""
    complete: bool = True
    """False if the picture may show subjects that have no box."""
    unjointed: tuple[Unjointed, ...] = ()
    frame: int | None = None
    image_id: int | str | None = None


@dataclass(frozen=True, kw_only=True)
class Labelling:
    """What a data set says of its skeleton."""

    names: tuple[str, ...] = ()
    """In its own order; empty if it states none."""
    links: tuple[tuple[str, str], ...] = ()
    """They may form cycles, and leave joints out."""
    upright_people: bool = True
    """False for animals, hands, tools, or people who are often sideways. Torso boxes mean nothing then."""
    mirror_pairs: tuple[tuple[str, str], ...] | None = None
    """The joints that are each other's mirror image. None if their names say; empty if nothing says."""

    @property
    def people(self) -> bool:
        """True in any posture: for gymnasts too."""
        return self.upright_people or set(self.names) >= ARM_JOINTS


@dataclass(frozen=True, kw_only=True)
class PoseDataset:
    """A data set's official split, from `read_pose_dataset`. Without one, `train` and `test` are alike."""

    name: str
    train: Sequence[Example]
    test: Sequence[Example]
    scenes: Sequence[Scene] = ()
    """Each training picture, also those without subjects. Empty for FLIC, the Stickmen and JHMDB."""
    test_scenes: Sequence[Scene] = ()
    labelling: Labelling = Labelling()
    labels_sticks: bool = False
    """True if its makers labelled sticks with unordered ends, and the joints are derived from those."""
    sides: Sides = "own"
    """How `joints` names the sides of someone who faces away."""
