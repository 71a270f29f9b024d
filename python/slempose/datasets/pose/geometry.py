"""Sides, sticks and torso boxes, derived from labelled joints."""

import math
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.pose.boxes import TORSO_ASPECT, torso_boxes
from slempose.pose.examples import Point
from slempose.pose.skeleton import ARM_LIMBS

# In torso widths; a little above FLIC's mean, so that it decides only for a foreshortened torso.
_SHOULDER_SPAN = 1.3
# Where chin and crown lie on the line from the neck (0) to the middle of the face (1), as in Buffy's labels.
_HEAD_SPAN = np.array([[0.4], [1.53]])


def labelled(points: Mapping[str, ArrayLike]) -> dict[str, Point]:
    """The finite points, as plain pairs."""
    pairs = {name: np.asarray(point, np.float64).tolist() for name, point in points.items()}
    return {name: (x, y) for name, (x, y) in pairs.items() if abs(x) + abs(y) < np.inf}


def sides_exchanged(joints: Mapping[str, Point], kinds: Iterable[str]) -> dict[str, Point]:
    partner = {f"left_{kind}": f"right_{kind}" for kind in kinds}
    partner |= {right: left for left, right in partner.items()}
    return {partner.get(name, name): point for name, point in joints.items()}


def sided_by_position(joints: dict[str, Point]) -> dict[str, Point]:
    """Someone seen from behind, renamed as though they faced the camera."""
    left, right = joints.get("left_shoulder"), joints.get("right_shoulder")
    if left and right and left[0] < right[0]:
        return sides_exchanged(joints, [name.partition("_")[2] for name in joints])
    return joints


def midpoint(joints: Mapping[str, Point], kind: str) -> Point | None:
    left, right = joints.get(f"left_{kind}"), joints.get(f"right_{kind}")
    return ((left[0] + right[0]) / 2, (left[1] + right[1]) / 2) if left and right else None


def box_from_joints(joints: Mapping[str, Point]) -> NDArray[np.float64] | None:
    """A torso box like FLIC's, if both shoulders and both hips are labelled."""
    neck, pelvis = midpoint(joints, "shoulder"), midpoint(joints, "hip")
    if not (neck and pelvis):
        return None
    shoulders = math.dist(joints["left_shoulder"], joints["right_shoulder"])
    width = max(math.dist(neck, pelvis) / TORSO_ASPECT, shoulders / _SHOULDER_SPAN, 2)
    return torso_boxes(*neck, width)


def sticks_between(joints: Mapping[str, Point]) -> dict[str, tuple[Point, Point]]:
    """Every stick that the labelled joints imply."""
    ends = {limb: (joints.get(near), joints.get(far)) for limb, (near, far) in ARM_LIMBS.items()}
    neck, face = midpoint(joints, "shoulder"), midpoint(joints, "eye") or joints.get("nose")
    ends["torso"] = (neck, midpoint(joints, "hip"))
    if neck and face:
        chin, crown = (neck + _HEAD_SPAN * np.subtract(face, neck)).tolist()
        ends["head"] = ((chin[0], chin[1]), (crown[0], crown[1]))
    return {limb: (near, far) for limb, (near, far) in ends.items() if near and far}
