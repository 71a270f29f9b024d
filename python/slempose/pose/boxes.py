"""Boxes `[x1, y1, x2, y2]`: their overlaps, and converting between the kinds that people have."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import InputError

BoxKind = Literal["torso", "upper_body", "person"]
BOX_KINDS: tuple[BoxKind, ...] = get_args(BoxKind)
ModelBoxKind = BoxKind | Literal["subject"]
"""A model of any other skeleton than an upright person's takes a box around the whole subject."""
Boxes = NDArray[np.float64]

TORSO_ASPECT = 1.5
# Where FLIC's torso box lies in a head-and-shoulders box, in widths of the latter. These bring the
# mean training poses of FLIC and Buffy together.
_TORSO_WIDTH, _TORSO_TOP = 0.52, 0.62
# The top of the head, in torso widths above the torso box.
_HEAD_HEIGHT = 1.2
# A standing person's feet and arms, in torso widths from the middle of the torso box's top.
_FEET, _ARMS = 4.2, 1.0


def torso_boxes(centre_x: ArrayLike, top: ArrayLike, width: ArrayLike) -> Boxes:
    """Torso boxes from the midpoint of their top edge, which lies between the shoulders."""
    x, y, w = np.broadcast_arrays(*(np.asarray(value, np.float64) for value in (centre_x, top, width)))
    return np.stack([x - w / 2, y, x + w / 2, y + TORSO_ASPECT * w], axis=-1)


def to_torso(boxes: Boxes, kind: str) -> Boxes:
    """The torso boxes that go with boxes of any kind, shaped (..., 4)."""
    x1, y1, x2, y2 = np.moveaxis(boxes, -1, 0)
    if kind == "torso":
        return boxes
    if kind == "upper_body":
        return torso_boxes((x1 + x2) / 2, y1 + _TORSO_TOP * (x2 - x1), _TORSO_WIDTH * (x2 - x1))
    if kind in ("person", "subject"):
        # Legs may be out of view and arms spread, so take the smaller of two guesses.
        width = np.minimum((x2 - x1) / 2, (y2 - y1) / 3)
        return torso_boxes((x1 + x2) / 2, y1 + _HEAD_HEIGHT * width, width)
    raise InputError(f"box_kind must be one of {', '.join(BOX_KINDS)}, not {kind!r}")


def to_subject(boxes: Boxes, kind: str) -> Boxes:
    """The boxes around the whole subjects that go with boxes of any kind. People are taken to stand."""
    if kind in ("person", "subject"):
        return boxes
    x1, y1, x2, _ = np.moveaxis(to_torso(boxes, kind), -1, 0)
    x, width = (x1 + x2) / 2, x2 - x1
    return np.stack([x - _ARMS * width, y1 - _HEAD_HEIGHT * width, x + _ARMS * width, y1 + _FEET * width], -1)


def convert_boxes(boxes: Boxes, kind: str, wanted: ModelBoxKind) -> Boxes:
    return to_subject(boxes, kind) if wanted == "subject" else to_torso(boxes, kind)


def bounds(points: NDArray[np.float64]) -> Boxes:
    """The box around (points, 2), grown by half a pixel so that it is never empty."""
    return np.concatenate([points.min(axis=0) - 0.5, points.max(axis=0) + 0.5])


def squared(box: Boxes) -> Boxes:
    """The least square with the same centre that holds the box."""
    centre, half = (box[:2] + box[2:]) / 2, (box[2:] - box[:2]).max() / 2
    return np.concatenate([centre - half, centre + half])


def overlaps(first: Boxes, second: Boxes) -> NDArray[np.float64]:
    """Intersection over union of every pair, shaped (len(first), len(second))."""
    a, b = first[:, None], second[None]
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = sides.clip(0).prod(-1)
    return shared / ((a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1) - shared)


def merge_overlapping(
    boxes: Boxes, scores: NDArray[np.float64], overlap: float
) -> tuple[Boxes, NDArray[np.float64]]:
    """Of boxes sorted best first, those that no better one overlaps, each averaged with those it beat."""
    merged, winners, free = [], [], np.arange(len(boxes))
    while len(free):
        beaten = overlaps(boxes[free[:1]], boxes[free])[0] >= overlap
        merged.append(np.average(boxes[free[beaten]], 0, scores[free[beaten]] ** 2))
        winners.append(free[0])
        free = free[~beaten]
    return np.reshape(merged, (-1, 4)), scores[winners]
