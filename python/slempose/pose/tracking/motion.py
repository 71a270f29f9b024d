"""What pixels say between two frames: whether there is a cut, where a box went, and who is in it."""

from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.io.images import Rgb
from slempose.io.video import Frame
from slempose.pose.crop import Framing, Points

Box = NDArray[np.float64]
Look = NDArray[np.float64]

_LONGEST_SIDE = 640
_THUMBNAIL, _PAN = (32, 24), 3
# A cut changes this share of the thumbnail's cells by this relative amount, however the camera is panned.
_CUT_SHARE, _CUT_CHANGE, _DARK = 0.5, 0.1, 30
_CUT_FOLLOWED = 0.35
_WHOLE_FRAME = np.stack(np.meshgrid(np.linspace(0.1, 0.9, 10), np.linspace(0.1, 0.9, 8)), -1).reshape(-1, 2)
# Points on head and torso, in torso widths from the top of the box.
_GRID = np.stack(np.meshgrid(np.linspace(-0.4, 0.4, 6), np.linspace(-0.8, 1.3, 10)), axis=-1).reshape(-1, 2)
_FLOW = {"winSize": (15, 15), "maxLevel": 3}
_ROUND_TRIP, _LEAST_POINTS = 1.5, 8
_CLOTHES, _LEVELS = Framing(half_width=0.4, above=0.0, below=1.2), 4


class View:
    """A frame, and the small copies of it that motion is measured on."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.scale = min(1.0, _LONGEST_SIDE / max(frame.image.shape[:2]))
        size = [max(1, round(side * self.scale)) for side in frame.image.shape[1::-1]]
        self.small: Rgb = cv2.resize(frame.image, size, interpolation=cv2.INTER_AREA)
        self.thumbnail = cv2.resize(self.small, _THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32)

    @cached_property
    def grey(self) -> NDArray[np.uint8]:
        return cv2.cvtColor(self.small, cv2.COLOR_RGB2GRAY)


def is_cut(before: View, after: View) -> bool:
    if before.frame.image.shape != after.frame.image.shape:
        return True
    if _changed_share(before, after) <= _CUT_SHARE:
        return False
    # A fast pan or a change of light alters the thumbnail too, but flow can still follow it.
    return bool(_flow(before, after, _WHOLE_FRAME * before.grey.shape[::-1])[1].mean() < _CUT_FOLLOWED)


def _changed_share(before: View, after: View) -> float:
    centre = after.thumbnail[_PAN:-_PAN, _PAN:-_PAN]
    panned = np.lib.stride_tricks.sliding_window_view(before.thumbnail, centre.shape)
    changed = np.abs(panned - centre) > _CUT_CHANGE * (panned + centre + _DARK) / 2
    return float((changed[..., 0] | changed[..., 1] | changed[..., 2]).mean(axis=(-2, -1)).min())


def _flow(before: View, after: View, start: Points) -> tuple[Points, NDArray[np.bool_]]:
    """Where points of the small copy went, and which of them come back when followed the other way."""
    there, found, _ = cv2.calcOpticalFlowPyrLK(
        before.grey, after.grey, start.astype(np.float32), None, **_FLOW
    )
    back, returned, _ = cv2.calcOpticalFlowPyrLK(after.grey, before.grey, there, None, **_FLOW)
    sound = (found & returned).ravel().astype(bool) & (np.linalg.norm(back - start, axis=1) < _ROUND_TRIP)
    return there.astype(np.float64), sound


def follow(before: View, after: View, box: Box) -> Box | None:
    """Where the box has gone, by median flow (Kalal et al., ICPR 2010); None if that cannot be told."""
    start = (((box[0] + box[2]) / 2, box[1]) + _GRID * (box[2] - box[0])) * before.scale
    there, sound = _flow(before, after, start)
    if sound.sum() < _LEAST_POINTS:
        return None
    start, there = start[sound] / before.scale, there[sound] / before.scale
    first, second = np.triu_indices(len(start), 1)
    spans = [np.linalg.norm(points[first] - points[second], axis=1) for points in (start, there)]
    growth = np.median(spans[1] / spans[0])
    shift = np.median(there - growth * start, axis=0)
    moved = (growth * box.reshape(2, 2) + shift).ravel()
    return moved if in_view(moved, after) else None


def in_view(box: Box, view: View) -> bool:
    height, width = view.frame.image.shape[:2]
    return bool(4 <= box[2] - box[0] <= 2 * width and 0 <= (box[0] + box[2]) / 2 < width) and bool(
        box[3] > 1 and box[1] < height - 1
    )


def look_of(view: View, box: Box) -> Look:
    """The colours of the clothes, as a unit vector: the dot product of two is their likeness, 0 to 1."""
    pixels = _CLOTHES.crop(view.small, box * view.scale, (12, 18)).image.reshape(-1, 3, 1)
    # Each pixel is shared between neighbouring levels, so that a change of light moves the histogram little.
    shares = (1 - np.abs(pixels * ((_LEVELS - 1) / 255) - np.arange(_LEVELS))).clip(0)
    histogram = np.einsum("pr,pg,pb->rgb", *shares.swapaxes(0, 1)).ravel()
    return np.sqrt(histogram / histogram.sum())
