"""Exact tree decoding for the heat maps of any network."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import InputError
from slempose.inference.grid_model import check_grid
from slempose.inference.scores import check_best, real_array
from slempose.io.arrays import as_array
from slempose.pose.crop import Placement, Points
from slempose.pose.heatmaps.decoding import STEADINESS, MapPose, decode_together
from slempose.pose.heatmaps.maps import HeatMaps, values_at
from slempose.pose.heatmaps.springs import STRENGTH, Springs
from slempose.pose.skeleton import Skeleton
from slempose.runtime import map_parallel

_NOISE = 1e-3  # Regressed maps mean nothing below this share of the highest value.
_RIPPLES = 16  # A peak that is so many times lower than the best is no rival to it.
_SURE_HEIGHT = 0.25
_MAX_COORDINATE = 1e5
_MAX_HEIGHT = 2.0  # A regression overshoots 1, but not by so much.
_MOST_OUTSIDE = 1 / 3  # of the labelled joints, as a crop may cut some off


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
    stride: float | None = None,
    boxes: ArrayLike | None = None,
    rotation: float = 0.0,
    strength: float = STRENGTH,
) -> DecodedPoses:
    """The pose that best fits both the heat maps and springs learnt from labelled poses.

    Args:
        maps: (joints, rows, columns), or a batch of them, which shares one fit of the springs.
        labels: (poses, joints, 2), as x, y in cells of such maps; NaN where missing.
        logits: the maps are log scores, to which a softmax over positions applies. Otherwise they are
            heights from 0 to about 1, or over the whole range of an 8-bit or 16-bit integer.
        stride: the pixels to a cell, if the labels are in pixels of the network's input.
        boxes: the x1, y1, x2, y2 that each map covers in its picture, to get keypoints in pixels.
        rotation: the degrees by which subjects may be turned from the labelled ones; 180 for any way.
        strength: the weight of the springs against the maps.
    """
    heights = _check_maps(maps, skeleton, (3, 4), logits)
    springs = _fit(skeleton, _in_cells(labels, skeleton, stride, heights), rotation, strength)
    batch = heights.reshape(-1, *heights.shape[-3:])
    decoded = _result(_decode(batch, springs, boxes, logits), batch, springs, logits)
    return decoded if heights.ndim == 4 else DecodedPoses(decoded.keypoints[0], decoded.confidence[0])


def decode_heat_map_clip(
    maps: ArrayLike,
    skeleton: Skeleton,
    labels: ArrayLike,
    *,
    logits: bool = False,
    stride: float | None = None,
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
    springs = _fit(skeleton, _in_cells(labels, skeleton, stride, heights), rotation, strength)
    poses = _decode(heights, springs, boxes, logits)
    sure = None
    if poses and not logits:
        lone = np.array([pose.maps.has_lone_peak(_RIPPLES) for pose in poses])
        sure = lone & (heights.max(axis=(2, 3)) >= _SURE_HEIGHT)
    return _result(decode_together(poses, springs, steadiness, sure), heights, springs, logits)


def _check_maps(maps: ArrayLike, skeleton: Skeleton, ranks: tuple[int, ...], logits: bool) -> NDArray[Any]:
    if not isinstance(skeleton, Skeleton) or len(skeleton.names) < 2:
        raise InputError("skeleton must be a slempose.Skeleton of two or more joints")
    given = real_array(maps, "maps")
    if given.ndim not in ranks or given.shape[-3] != len(skeleton.names) or 0 in given.shape[-2:]:
        wanted = f"({'frames, ' * (3 not in ranks)}{len(skeleton.names)} joints, rows, columns)"
        raise InputError(f"maps must be shaped {wanted}, with the joints before the rows, not {given.shape}")
    if not given.size:
        return given
    check_grid(given if given.ndim == 3 else given[0], ("joints", "rows", "columns"), "maps")
    highest = check_best(given, "maps")
    if logits:
        if np.isinf(given.max(axis=(-2, -1))).any():
            raise InputError("one of the maps is -inf everywhere; give an unknown joint equal scores instead")
        return given.astype(np.promote_types(given.dtype, np.float32), copy=False)
    full_scale = np.iinfo(given.dtype).max if given.dtype.kind in "iu" and given.itemsize <= 2 else 1
    if (lowest := float(given.min())) < -full_scale or highest > _MAX_HEIGHT * full_scale:
        raise InputError(
            f"the maps go from {lowest:g} to {highest:g}, but heights go from 0 to about 1: "
            "divide them by their full scale or, if they are log scores, pass logits=True"
        )
    return given.astype(np.float32, copy=False) if full_scale == 1 else given / np.float32(full_scale)


def _in_cells(labels: ArrayLike, skeleton: Skeleton, stride: float | None, maps: NDArray[Any]) -> Points:
    poses = _numbers(labels, "labels")
    if poses.shape[1:] != (len(skeleton.names), 2):
        raise InputError(f"labels must be shaped (poses, {len(skeleton.names)} joints, 2), not {poses.shape}")
    if stride is not None and not 0 < stride < math.inf:
        raise InputError(f"stride must be above 0, not {stride}")
    poses /= stride or 1
    known = poses[~np.isnan(poses).any(axis=2)]
    if (np.abs(known) > _MAX_COORDINATE).any():
        raise InputError("labels must be in cells of the heat maps, with NaN for a missing joint")
    if stride is None and known.size and maps.size:
        _check_scale(known, *maps.shape[-2:])
    return poses


def _check_scale(points: Points, rows: int, columns: int) -> None:
    """Springs of the wrong size would favour false peaks without a word."""
    if (points > (columns, rows)).any(axis=1).mean() > _MOST_OUTSIDE:
        x, y = points.max(axis=0)
        raise InputError(
            f"the labels reach x = {x:.0f} and y = {y:.0f}, and so exceed the maps of {columns} by {rows} "
            "cells: pass stride=, the pixels to a cell (1 if they are in cells after all)"
        )
    if np.abs(points).max() < 1.5 and min(rows, columns) > 2:
        raise InputError(
            f"the labels seem to be fractions of the picture: multiply them by ({columns}, {rows}) for cells"
        )


def _fit(skeleton: Skeleton, poses: Points, rotation: float, strength: float) -> Springs:
    if not (0 <= rotation <= 180 and 1e-6 <= strength <= 1000):
        raise InputError(
            f"rotation must be 0 to 180 and strength 1e-6 to 1000, not {rotation} and {strength}"
        )
    return replace(Springs.fit(skeleton, poses, rotation=rotation), strength=strength)


def _numbers(values: ArrayLike, name: str) -> NDArray[np.float64]:
    try:
        return np.array(as_array(values), np.float64)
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


def _decode(batch: NDArray[Any], springs: Springs, boxes: ArrayLike | None, logits: bool) -> list[MapPose]:
    placements = _placements(boxes, batch.shape)

    def decode(index: int) -> MapPose:
        scores = batch[index]
        if not logits:
            scores = np.log(scores.clip(0) + max(_NOISE * scores.max(), 1e-30))
        return MapPose.decode(HeatMaps.from_logits(scores), springs, Placement(placements[index]))

    return list(map_parallel(decode, range(len(batch))))


def _result(poses: list[MapPose], batch: NDArray[Any], springs: Springs, logits: bool) -> DecodedPoses:
    confidence = [
        each.certainty(springs)
        if logits
        else values_at(heights, each.maps.nearest_cells(each.points)[:, None])
        for each, heights in zip(poses, batch, strict=True)
    ]
    return DecodedPoses(
        np.reshape([each.keypoints for each in poses], (*batch.shape[:2], 2)),
        np.reshape(confidence, batch.shape[:2]).clip(0, 1),
    )
