"""Angles at joints, in the picture's plane."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError

AngleJoints = Mapping[str, tuple[str, str, str]]
"""For each angle's name, three joints. The angle is at the middle one."""

PERSON_ANGLES: AngleJoints = {
    f"{side}_{middle}": (f"{side}_{first}", f"{side}_{middle}", f"{side}_{last}")
    for first, middle, last in (
        ("shoulder", "elbow", "wrist"),
        ("hip", "shoulder", "elbow"),
        ("shoulder", "hip", "knee"),
        ("hip", "knee", "ankle"),
    )
    for side in ("left", "right")
}

# A limb's length when it lies in the picture's plane, as a share of the body's height.
_PROPORTIONS = {
    frozenset((f"{side}_{near}", f"{side}_{far}")): share
    for near, far, share in (
        ("shoulder", "elbow", 0.186),
        ("elbow", "wrist", 0.146),
        ("shoulder", "hip", 0.288),
        ("hip", "knee", 0.245),
        ("knee", "ankle", 0.246),
    )
    for side in ("left", "right")
}
_LEAST_CONFIDENCE, _LEAST_VISIBLE = 0.5, 0.5
_LEAST_SHOWN = 0.5  # of a limb's length: it then leans 60 degrees out of the picture's plane
_SHORTEST = 0.02  # of the subject's extent, for limbs whose length is not known


def chosen_angles(joints: AngleJoints, names: Sequence[str]) -> AngleJoints:
    """`joints`, checked against a skeleton's names; or if there are none, the usual angles that it has."""
    if not (chosen := joints or _usual_angles(names)):
        raise InputError(f"the joints {', '.join(names)} have no usual angles: name the three joints of one")
    for angle, three in chosen.items():
        if len(three) != 3 or len(set(three)) != 3:
            raise InputError(f"the angle {angle!r} needs three different joints, not {three!r}")
        if unknown := [joint for joint in three if joint not in names]:
            raise InputError(
                f"the angle {angle!r} needs {unknown[0]!r}, but the joints are {', '.join(names)}"
            )
    return chosen


def _usual_angles(names: Sequence[str]) -> AngleJoints:
    return {angle: joints for angle, joints in PERSON_ANGLES.items() if set(joints) <= set(names)}


def joint_angles(
    names: Sequence[str],
    keypoints: NDArray[np.float64],
    confidence: NDArray[np.float64],
    visible: NDArray[np.float64],
    joints: AngleJoints | None = None,
) -> dict[str, NDArray[np.float64]]:
    """Each angle for each subject, from 0 degrees (folded) to 180 (straight); by default the usual ones.

    An angle is NaN where one of its joints is unseen or in doubt, or one of its limbs points at the camera.
    """
    joints = chosen_angles(joints, names) if joints else _usual_angles(names)
    trusted = (confidence >= _LEAST_CONFIDENCE) & (visible >= _LEAST_VISIBLE)
    places = np.where(trusted, keypoints[..., 0] + 1j * keypoints[..., 1], np.nan)
    point = dict(zip(names, places.T, strict=True))
    height = _height(point, len(places))
    extent = np.fmax.reduce(abs(places[:, :, None] - places[:, None]), axis=(1, 2))

    def limb(near: str, far: str) -> NDArray[np.complex128]:
        share = _PROPORTIONS.get(frozenset((near, far)))
        least = _SHORTEST * extent if share is None else _LEAST_SHOWN * share * height
        return np.where(abs(point[far] - point[near]) > least, point[far] - point[near], np.nan)

    return {
        angle: abs(np.angle(limb(middle, first) * limb(middle, last).conj(), deg=True))
        for angle, (first, middle, last) in joints.items()
    }


def _height(point: Mapping[str, NDArray[np.complex128]], count: int) -> NDArray[np.float64]:
    """By the limbs. Leaning only shortens them, so the longest count, but for one that may be wrong."""
    guesses = [
        abs(point[near] - point[far]) / share
        for (near, far), share in _PROPORTIONS.items()
        if near in point and far in point
    ]
    ranked = np.sort(np.nan_to_num([np.zeros(count), np.zeros(count), *guesses]), axis=0)
    return np.where(ranked[-3] > 0, ranked[-2], ranked[-1]) if guesses else ranked[-1]
