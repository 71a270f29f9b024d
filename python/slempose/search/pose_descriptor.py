"""A pose as a unit vector, so that an index can find people who stand alike.

Each joint's place, from the shoulders' midpoint and in units of the body's size, becomes two angles. The
product of two vectors is then a sum over joints and axes of weight * weight' * cos(frequency * difference),
so a joint that the query lacks drops out, and a doubtful one counts for less.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import InputError
from slempose.io.archive import State, Stored
from slempose.io.atomic import PathLike
from slempose.io.images import ImageLike, Rgb
from slempose.pose.model import PoseModel
from slempose.pose.poses import Poses
from slempose.pose.registry import load_model, restore_model
from slempose.pose.skeleton import COCO_JOINTS, Skeleton
from slempose.retrieval.rows import unit_rows
from slempose.search.describer import Describer

Points = NDArray[np.float64]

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


def pose_vectors(skeleton: Skeleton, keypoints: Points, confidence: Points) -> NDArray[np.float32]:
    """(subjects, 4 * joints). A subject whose anchor or size is unknown gets zeros."""
    known = np.isfinite(keypoints).all(axis=2)
    weights = np.sqrt(np.where(known, confidence, 0))
    anchor = keypoints[:, _anchor_joints(skeleton)].mean(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        angles = _FREQUENCY * (keypoints - anchor) / _sizes(skeleton, keypoints, weights)[:, None, None]
        waves = np.concatenate([np.cos(angles), np.sin(angles)], axis=2) * weights[..., None]
    waves[:, [name.endswith(_LESSER_JOINTS) for name in skeleton.names]] *= _LESSER_WEIGHT
    return unit_rows(np.nan_to_num(waves).reshape(len(keypoints), 4 * len(skeleton.names)))


def _anchor_joints(skeleton: Skeleton) -> list[int]:
    if set(_SHOULDERS) <= set(skeleton.names):
        return [skeleton.names.index(name) for name in _SHOULDERS]
    return [skeleton.parents.index(-1)]


def _sizes(skeleton: Skeleton, keypoints: Points, weights: Points) -> Points:
    """The bones' lengths against their usual ones, which holds whichever of them are missing."""
    names = skeleton.names
    bones = {
        (names.index(first), names.index(second)): usual
        for (first, second), usual in _HUMAN_BONES.items()
        if first in names and second in names
    } or {(joint, parent): _OTHER_BONE for joint, parent in enumerate(skeleton.parents) if parent >= 0}
    first, second = np.array(list(bones), int).reshape(-1, 2).T
    usual, say = np.reshape(list(bones.values()), (-1, 2)).T
    shares = say * weights[:, first] * weights[:, second]
    lengths = np.nan_to_num(np.linalg.norm(keypoints[:, first] - keypoints[:, second], axis=2))
    return (shares * lengths).sum(axis=1) / (shares @ usual)


class PoseDescriber(Describer):
    """Gives an index one entry for each subject that a pose model finds."""

    kind = "pose"
    finds_subjects = True
    duplicate_threshold = 0.999

    def __init__(self, model: PoseModel | PathLike | None = None) -> None:
        self.model = model if isinstance(model, PoseModel) else load_model(model)
        self.name, self.dimensions = f"pose:{self.model.method}", 4 * len(self.model.skeleton.names)

    @classmethod
    def _wrapping(cls, descriptor: object) -> Self | None:
        if isinstance(descriptor, str) and descriptor.partition(":")[0] == cls.kind:
            return cls(descriptor.partition(":")[2] or None)
        return cls(descriptor) if isinstance(descriptor, PoseModel) else None

    def _entries(self, image: Rgb) -> tuple[NDArray[np.float32], Points]:
        poses = self.model.predict(image)
        return pose_vectors(self.model.skeleton, poses.keypoints, poses.confidence), poses.boxes

    def _query(self, image: ImageLike, box: ArrayLike | None, mirror: bool) -> NDArray[np.float32]:
        poses = self.model.predict(image, boxes=box)
        if not len(poses):
            raise InputError(f"nobody was found in {poses.source or 'the image'}: give the subject's box")
        return self._query_pose(poses.select(0), mirror)

    def _query_pose(self, pose: Any, mirror: bool) -> NDArray[np.float32]:
        skeleton = self.model.skeleton
        joints = _read_joints(pose, skeleton.names)
        variants = np.stack([joints, joints[skeleton.mirror_order] * [-1, 1, 1]][: 1 + mirror])
        vectors = pose_vectors(skeleton, variants[..., :2], variants[..., 2])
        if not vectors[0].any():
            needed = " and ".join(skeleton.names[joint] for joint in _anchor_joints(skeleton))
            raise InputError(
                f"the pose has no position or no size: it needs {needed}, and a bone with a length"
            )
        return vectors

    def state(self) -> State:
        return self.model.archived()

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        return cls(restore_model(stored))


def _read_joints(pose: Any, names: tuple[str, ...]) -> Points:
    """(joints, 3): x, y and confidence, with NaN for the place of a joint that is not given."""
    if isinstance(pose, Poses):
        if len(pose) != 1:
            raise InputError(f"a query is one subject, not {len(pose)}: choose one with poses.select(0)")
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
    joints = np.tile([np.nan, np.nan, 1.0], (len(names), 1))
    for name, joint in given.items():
        if np.isinf(joint).any() or (joint[2:] < 0).any():
            raise InputError(f"{name} has an infinite value or a negative confidence")
        joints[names.index(name), : len(joint)] = joint
    joints[:, 2] = np.nan_to_num(joints[:, 2])
    return joints
