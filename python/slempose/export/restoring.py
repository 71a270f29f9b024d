"""Making `Poses` of what a file holds, which in most formats is only a part of their fields."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.export.exporter import is_of_video
from slempose.pose.poses import Poses
from slempose.pose.skeleton import COCO_JOINTS, Skeleton

Link = tuple[str, str]

_PERSON_LIMBS = Skeleton(names=COCO_JOINTS, parents=(-1, *[0] * (len(COCO_JOINTS) - 1))).limbs


def limbs_of(names: Sequence[str], links: Sequence[Link] = ()) -> dict[str, Link]:
    """The links under the names that a skeleton gives them; without links, a person's usual limbs."""
    usual = {ends: name for name, ends in _PERSON_LIMBS.items() if set(ends) <= set(names)}
    limbs: dict[str, Link] = {}
    for near, far in links or usual:
        name = usual.get((near, far), far)
        limbs[f"{near}-{far}" if name in limbs else name] = near, far
    return limbs


def restore_poses(
    joints: Any,
    names: Sequence[str],
    limbs: Mapping[str, Link],
    *,
    ids: Sequence[int],
    source: str | None,
    frame: int | None,
    scores: ArrayLike | None = None,
    time: float | None = None,
    image_size: tuple[int, int] | None = None,
    extents: ArrayLike | None = None,
    boxes: ArrayLike | None = None,
) -> Poses:
    """`joints` has x, y, confidence and visibility for each subject and joint; None and NaN are unknown."""
    values = np.array(joints, np.float64).reshape(len(ids), len(names), 4)
    keypoints, confidence = values[..., :2], np.nan_to_num(values[..., 2])
    is_placed = np.isfinite(keypoints[..., 0] + keypoints[..., 1])
    ends = np.array([[names.index(end) for end in link] for link in limbs.values()], int).reshape(-1, 2)
    extents = _around(keypoints, is_placed) if extents is None else np.array(extents, float).reshape(-1, 4)
    return Poses(
        keypoints=keypoints,
        confidence=confidence,
        visible=np.where(np.isnan(values[..., 3]), is_placed, values[..., 3]),
        limbs=keypoints[:, ends],
        scores=confidence.sum(axis=1) / max(len(names), 1) if scores is None else np.array(scores, float),
        boxes=extents if boxes is None else np.array(boxes, float).reshape(-1, 4),
        extents=extents,
        names=tuple(names),
        limb_names=tuple(limbs),
        links=tuple(limbs.values()),
        source=source,
        frame=None if frame is None else int(frame),
        time=None if time is None or not np.isfinite(float(time)) else float(time),
        image_size=image_size,
        track_ids=np.array(ids, np.int64) if is_of_video(source, frame) else None,
    )


def track_name(identity: int) -> str:
    return f"track_{identity}"


def track_ids(names: Sequence[str]) -> dict[str, int]:
    """The inverse of `track_name`. Another program's tracks are numbered in their order."""
    numbers = [name.removeprefix("track_") for name in names]
    is_ours = all(number.isdecimal() and str(int(number)) == number for number in numbers)
    return dict(zip(names, map(int, numbers) if is_ours else range(len(names)), strict=True))


def _around(keypoints: NDArray[np.float64], is_placed: NDArray[np.bool_]) -> NDArray[np.float64]:
    low = keypoints.min(axis=1, where=is_placed[..., None], initial=np.inf)
    high = keypoints.max(axis=1, where=is_placed[..., None], initial=-np.inf)
    return np.nan_to_num(np.hstack([low, high]), posinf=0, neginf=0)
