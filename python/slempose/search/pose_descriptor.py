"""A pose as a unit vector, so that an index can find people who stand alike.

Each joint's place, from the shoulders' midpoint and in units of the body's size, becomes two angles. The
product of two vectors is then a sum over joints and axes of weight * weight' * cos(frequency * difference),
so a joint that the query lacks drops out, and a doubtful one counts for less.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import InputError
from slempose.io.archive import State, Stored
from slempose.io.images import ImageLike, Rgb
from slempose.pose.model import PoseModel
from slempose.pose.poses import Poses
from slempose.pose.registry import restore_model
from slempose.pose.skeleton import COCO_JOINTS, Skeleton
from slempose.retrieval.rows import unit_rows
from slempose.search.describer import Describer

Points = NDArray[np.float64]

VALUES_PER_JOINT = 4

# Radians per torso size. Places repeat only 4 torso sizes apart, beyond the reach of an arm.
_FREQUENCY = 1.5
# A pose is mostly in the limbs. The face would otherwise count three or five times.
_LESSER_JOINTS, _LESSER_WEIGHT = ("nose", "_eye", "_ear", "_hip"), 0.25

_SHOULDERS = ("left_shoulder", "right_shoulder")
# A bone's median length in torso sizes, and its say in the body's size, from FLIC's training labels.
_HUMAN_BONES = {
    _SHOULDERS: (0.63, 3.0),
    ("left_shoulder", "right_hip"): (1.0, 10.0),
    ("right_shoulder", "left_hip"): (1.0, 10.0),
    **{(f"{side}_shoulder", f"{side}_elbow"): (0.53, 1.0) for side in ("left", "right")},
    **{(f"{side}_elbow", f"{side}_wrist"): (0.39, 0.4) for side in ("left", "right")},
}
_OTHER_BONE = (0.5, 1.0)


@dataclass(frozen=True, kw_only=True, eq=False)
class PoseEmbedding:
    """All that decides a pose's vector. An index stores it, so the constants above affect only new ones."""

    frequency: float
    joint_weights: Points
    anchor: NDArray[np.int64]
    """The joints whose midpoint is the origin."""
    bones: NDArray[np.int64]
    """(bones, 2): the pairs of joints that give the body's size."""
    usual_lengths: Points
    bone_weights: Points
    shown_only: bool = True
    """Whether hidden joints are left out, and a search compares only the joints that the query has."""

    @classmethod
    def for_skeleton(cls, skeleton: Skeleton) -> Self:
        names = skeleton.names
        bones = {
            (names.index(first), names.index(second)): usual
            for (first, second), usual in _HUMAN_BONES.items()
            if first in names and second in names
        } or {(joint, parent): _OTHER_BONE for joint, parent in enumerate(skeleton.parents) if parent >= 0}
        usual_lengths, bone_weights = np.reshape(list(bones.values()), (-1, 2)).T
        has_shoulders = set(_SHOULDERS) <= set(names)
        return cls(
            frequency=_FREQUENCY,
            joint_weights=np.where([name.endswith(_LESSER_JOINTS) for name in names], _LESSER_WEIGHT, 1.0),
            anchor=np.array(
                list(map(names.index, _SHOULDERS)) if has_shoulders else [skeleton.parents.index(-1)]
            ),
            bones=np.array(list(bones), np.int64).reshape(-1, 2),
            usual_lengths=usual_lengths,
            bone_weights=bone_weights,
        )

    def vectors(
        self, keypoints: Points, confidence: Points, *, shown: ArrayLike = True
    ) -> NDArray[np.float32]:
        """(subjects, 4 * joints). A subject whose anchor or size is unknown gets zeros.

        Joints that are not `shown` are left out, though they still help to place and size the body.
        """
        weights = np.sqrt(np.where(np.isfinite(keypoints).all(axis=2), confidence, 0))
        anchor = keypoints[:, self.anchor].mean(axis=1, keepdims=True)
        with np.errstate(all="ignore"):
            angles = self.frequency * (keypoints - anchor) / self._sizes(keypoints, weights)[:, None, None]
            waves = np.concatenate([np.cos(angles), np.sin(angles)], axis=2)
        waves *= (weights * self.joint_weights * np.where(self.shown_only, shown, True))[..., None]
        return unit_rows(
            np.nan_to_num(waves).reshape(len(keypoints), VALUES_PER_JOINT * len(self.joint_weights))
        )

    def _sizes(self, keypoints: Points, weights: Points) -> Points:
        """The bones' lengths against their usual ones, which holds whichever of them are missing."""
        first, second = self.bones.T
        shares = self.bone_weights * weights[:, first] * weights[:, second]
        lengths = np.nan_to_num(np.linalg.norm(keypoints[:, first] - keypoints[:, second], axis=2))
        return (shares * lengths).sum(axis=1) / (shares @ self.usual_lengths)

    @classmethod
    def from_state(cls, stored: Stored, joints: int) -> Self:
        bones = stored.array("bones", (None, 2), np.int64, within=(0, joints - 1))
        return cls(
            frequency=stored.value("frequency", float),
            joint_weights=stored.array("joint_weights", (joints,), np.float64),
            anchor=stored.array("anchor", (None,), np.int64, within=(0, joints - 1)),
            bones=bones,
            usual_lengths=stored.array("usual_lengths", (len(bones),), np.float64),
            bone_weights=stored.array("bone_weights", (len(bones),), np.float64),
            shown_only=stored.value("shown_only", bool),
        )


class PoseDescriber(Describer):
    """Gives an index one entry for each subject that a pose model finds."""

    kind = "pose"
    finds_subjects = True
    duplicate_threshold = 0.999

    def __init__(self, model: PoseModel, embedding: PoseEmbedding | None = None) -> None:
        self.model, self.embedding = model, embedding or PoseEmbedding.for_skeleton(model.skeleton)
        self.name, self.dimensions = f"pose:{model.method}", VALUES_PER_JOINT * len(model.skeleton.names)

    def entries(self, image: Rgb) -> tuple[NDArray[np.float32], Points]:
        poses = self.model.predict(image)
        return self.vectors_of(poses), poses.boxes

    def vectors_of(self, poses: Poses) -> NDArray[np.float32]:
        return self.embedding.vectors(poses.keypoints, poses.confidence, shown=poses.seen)

    def query(self, image: ImageLike, box: ArrayLike | None, mirror: bool) -> NDArray[np.float32]:
        poses = self.model.predict(image, boxes=box)
        if not len(poses):
            raise InputError(f"nobody was found in {poses.source or 'the image'}: give the subject's box")
        return self.query_pose(poses.select(0), mirror)

    def query_pose(self, pose: Any, mirror: bool) -> NDArray[np.float32]:
        skeleton = self.model.skeleton
        joints = _read_joints(pose, skeleton.names)
        variants = np.stack([joints, joints[skeleton.mirror_order] * [-1, 1, 1, 1]][: 1 + mirror])
        vectors = self.embedding.vectors(variants[..., :2], variants[..., 2], shown=variants[..., 3])
        if not vectors[0].any():
            needed = " and ".join(skeleton.names[joint] for joint in self.embedding.anchor)
            raise InputError(
                f"the pose has no position or no size: it needs {needed}, and a bone with a length"
            )
        return vectors

    def state(self) -> State:
        return {"pose_model": self.model.archived(), "embedding": vars(self.embedding)}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        if "embedding" not in stored:  # Format version 1. The saved indexes of the tests pin its constants.
            model = restore_model(stored)
            return cls(model, replace(PoseEmbedding.for_skeleton(model.skeleton), shown_only=False))
        model = restore_model(stored.section("pose_model"))
        return cls(model, PoseEmbedding.from_state(stored.section("embedding"), len(model.skeleton.names)))


def _read_joints(pose: Any, names: tuple[str, ...]) -> Points:
    """(joints, 4): x, y, confidence and whether it is shown. A joint that is not given is at NaN."""
    shown = {}
    if isinstance(pose, Poses):
        if len(pose) != 1:
            raise InputError(f"a query is one subject, not {len(pose)}: choose one with poses.select(0)")
        shown = dict(zip(pose.names, pose.seen[0], strict=True))
        pose = dict(zip(pose.names, np.column_stack([pose.keypoints[0], pose.confidence[0]]), strict=True))
    elif isinstance(pose, Mapping) and (
        unknown := [name for name in pose if name not in (*names, *COCO_JOINTS)]
    ):
        raise InputError(f"there is no joint {unknown[0]!r}: use {', '.join(names)}")
    try:
        if not isinstance(pose, Mapping):
            pose = dict(zip(names, np.asarray(pose, float), strict=True))
        given = {name: np.asarray(pose[name], float) for name in names if pose.get(name) is not None}
        usable = given and all(joint.shape in [(2,), (3,)] for joint in given.values())
    except (TypeError, ValueError, OverflowError):
        usable = False
    if not usable:
        raise InputError(f"a pose gives x, y and optionally a confidence for the joints {', '.join(names)}")
    joints = np.array([[np.nan, np.nan, 1.0, shown.get(name, True)] for name in names])
    for name, joint in given.items():
        if np.isinf(joint).any() or (joint[2:] < 0).any():
            raise InputError(f"{name} has an infinite value or a negative confidence")
        joints[names.index(name), : len(joint)] = joint
    joints[:, 2] = np.nan_to_num(joints[:, 2])
    return joints
