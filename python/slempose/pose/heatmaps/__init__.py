"""Exact tree decoding for the heat maps of any network."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import InputError
from slempose.inference.tree import check_scores
from slempose.pose.crop import Placement
from slempose.pose.heatmaps.decoding import STEADINESS, MapPose, decode_together
from slempose.pose.heatmaps.maps import HeatMaps, values_at
from slempose.pose.heatmaps.springs import STRENGTH, Springs
from slempose.pose.skeleton import Skeleton
from slempose.runtime import map_parallel

_NOISE = 1e-3  # Regressed maps mean nothing below this share of the highest value.
_MAX_COORDINATE = 1e5
_BLOCK, _MARGIN = 96, 16


@dataclass(frozen=True, eq=False)
class DecodedPoses:
    keypoints: NDArray[np.float64]
    """(..., joints, 2): x and y, in cells unless `boxes` were given."""
    confidence: NDArray[np.float64]
    """(..., joints), in [0, 1]: the map's value there, or for logits its share of probability nearby."""


def decode_heat_maps(
    maps: ArrayLike,
    skeleton: Skeleton,
    labels: ArrayLike,
    *,
    logits: bool = False,
    boxes: ArrayLike | None = None,
    rotation: float = 0.0,
    strength: float = STRENGTH,
) -> DecodedPoses:
    """The pose that best fits both the heat maps and springs learnt from labelled poses.

    Args:
        maps: (joints, rows, columns), or a batch of them, which shares one fit of the springs.
        labels: (poses, joints, 2), as x, y in cells of such maps; NaN where missing.
        logits: the maps are log scores, to which a softmax over positions applies. Otherwise they are
            heights from 0 to about 1.
        boxes: the x1, y1, x2, y2 that each map covers in its picture, to get keypoints in pixels.
        rotation: the degrees by which subjects may be turned from the labelled ones; 180 for any way.
        strength: the weight of the springs against the maps.
    """
    heights = _check_maps(maps, skeleton, (3, 4), logits)
    springs = _fit(skeleton, labels, rotation, strength)
    batch = heights.reshape(-1, *heights.shape[-3:])
    decoded = _result(_read(batch, springs, boxes, logits), batch, springs, logits)
    return decoded if heights.ndim == 4 else DecodedPoses(decoded.keypoints[0], decoded.confidence[0])


def decode_heat_map_clip(
    maps: ArrayLike,
    skeleton: Skeleton,
    labels: ArrayLike,
    *,
    logits: bool = False,
    boxes: ArrayLike | None = None,
    rotation: float = 0.0,
    strength: float = STRENGTH,
    steadiness: float = STEADINESS,
) -> DecodedPoses:
    """As `decode_heat_maps`, for (frames, joints, rows, columns) of one subject, decoded together.

    `steadiness` is the weight of the edges that join each joint to itself in the next frame.
    """
    heights = _check_maps(maps, skeleton, (4,), logits)
    if not 0 <= steadiness <= 1000:
        raise InputError(f"steadiness must be from 0 to 1000, not {steadiness}")
    springs = _fit(skeleton, labels, rotation, strength)
    readings = _read(heights, springs, boxes, logits)
    revised = []
    for start in range(0, len(readings), _BLOCK):
        first = max(start - _MARGIN, 0)
        together = decode_together(readings[first : start + _BLOCK + _MARGIN], springs, steadiness)
        revised += together[start - first :][:_BLOCK]
    return _result(revised, heights, springs, logits)


def _check_maps(
    maps: ArrayLike, skeleton: Skeleton, ranks: tuple[int, ...], logits: bool
) -> NDArray[np.float32]:
    if not isinstance(skeleton, Skeleton) or len(skeleton.names) < 2:
        raise InputError("skeleton must be a slempose.Skeleton of two or more joints")
    checked = check_scores(maps, "maps")
    if checked.ndim not in ranks or checked.shape[-3] != len(skeleton.names) or 0 in checked.shape[-2:]:
        wanted = f"({'frames, ' * (3 not in ranks)}{len(skeleton.names)} joints, rows, columns)"
        raise InputError(
            f"maps must be shaped {wanted}, with the joints before the rows, not {checked.shape}"
        )
    if logits and np.isinf(checked.max(axis=(-2, -1))).any():
        raise InputError("one of the maps is -inf everywhere; give an unknown joint equal scores instead")
    if not logits and checked.size and checked.min() < -1:
        raise InputError(f"the maps go down to {checked.min():g}; if they are log scores, pass logits=True")
    return checked


def _fit(skeleton: Skeleton, labels: ArrayLike, rotation: float, strength: float) -> Springs:
    poses = _numbers(labels, "labels")
    if poses.shape[1:] != (len(skeleton.names), 2):
        raise InputError(f"labels must be shaped (poses, {len(skeleton.names)} joints, 2), not {poses.shape}")
    if (np.abs(poses) > _MAX_COORDINATE).any():
        raise InputError("labels must be in cells of the heat maps, with NaN for a missing joint")
    if not (0 <= rotation <= 180 and 1e-6 <= strength <= 1000):
        raise InputError(
            f"rotation must be 0 to 180 and strength 1e-6 to 1000, not {rotation} and {strength}"
        )
    return replace(Springs.fit(skeleton, poses, rotation=rotation), strength=strength)


def _numbers(values: ArrayLike, name: str) -> NDArray[np.float64]:
    try:
        return np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers ({error})") from error


def _placements(boxes: ArrayLike | None, shape: tuple[int, ...]) -> NDArray[np.float64]:
    count, _, rows, columns = shape
    corners = _numbers([-0.5, -0.5, columns - 0.5, rows - 0.5] if boxes is None else boxes, "boxes")
    if corners.shape not in ((4,), (1, 4), (count, 4)):
        raise InputError(f"boxes must be one x1, y1, x2, y2, or {count} of them, not shaped {corners.shape}")
    corners = np.broadcast_to(corners, (count, 4))
    steps = (corners[:, 2:] - corners[:, :2]) / (columns, rows)
    if not ((steps > 0) & (steps < math.inf)).all():
        raise InputError("each box must be finite, with x2 > x1 and y2 > y1")
    return np.concatenate([steps[:, None] * np.eye(2), (corners[:, :2] + steps / 2)[..., None]], axis=2)


def _read(
    batch: NDArray[np.float32], springs: Springs, boxes: ArrayLike | None, logits: bool
) -> list[MapPose]:
    placements = _placements(boxes, batch.shape)

    def read(index: int) -> MapPose:
        scores = batch[index]
        if not logits:
            scores = np.log(scores.clip(0) + max(_NOISE * scores.max(), 1e-30))
        return MapPose.decode(HeatMaps.from_logits(scores), springs, Placement(placements[index]))

    return list(map_parallel(read, range(len(batch))))


def _result(
    readings: list[MapPose], batch: NDArray[np.float32], springs: Springs, logits: bool
) -> DecodedPoses:
    confidence = [
        each.certainty(springs)
        if logits
        else values_at(heights, each.maps.nearest_cells(each.points)[:, None])
        for each, heights in zip(readings, batch, strict=True)
    ]
    return DecodedPoses(
        np.reshape([each.keypoints for each in readings], (*batch.shape[:2], 2)),
        np.reshape(confidence, batch.shape[:2]).clip(0, 1),
    )
