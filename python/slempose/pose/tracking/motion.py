"""What pixels say between two frames: whether there is a cut, where a box went, and who is in it."""

from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.io.images import Rgb
from slempose.io.video import Frame
from slempose.pose.crop import Points

Box = NDArray[np.float64]

_LONGEST_SIDE = 640
_THUMBNAIL, _SAMPLES, _PAN = (32, 24), 6, 3
# A cut changes this share of the thumbnail's cells by this relative amount, however the camera is panned.
_CUT_SHARE, _CUT_CHANGE, _DARK = 0.5, 0.1, 30
_CUT_FOLLOWED = 0.35
_OWN_MOTION, _NOISE = 2, 0.5  # times the change elsewhere; grey levels
_GRID = np.stack(np.meshgrid(*[np.linspace(0.1, 0.9, 9)] * 2), -1).reshape(-1, 2)
_FLOW = {"winSize": (15, 15), "maxLevel": 3}
_ROUND_TRIP, _LEAST_POINTS = 1.5, 8
_COLOUR_SAMPLES, _LEVELS = np.linspace(0.1, 0.9, 16), 4


class ScaledFrame:
    """A frame, and the small copies of it that motion is measured on."""

    def __init__(self, frame: Frame, previous: "ScaledFrame | None" = None) -> None:
        self.frame = frame
        self.scale = min(1.0, _LONGEST_SIDE / max(frame.image.shape[:2]))
        sampled = cv2.resize(frame.image, [_SAMPLES * side for side in _THUMBNAIL])
        self.thumbnail = cv2.resize(sampled, _THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32)
        self.starts_scene = previous is None or is_cut(previous, self)
        self._earlier = previous.thumbnail if previous and not self.starts_scene else self.thumbnail

    def moves_by_itself(self, box: Box) -> bool:
        """Whether the box has changed since the last frame, and much more than the rest of the picture."""
        change = np.abs(self.thumbnail - self._earlier).mean(axis=2)
        cells = box.reshape(2, 2) * _THUMBNAIL / self.frame.image.shape[1::-1]
        (left, top), (right, bottom) = np.rint(cells).clip(0).astype(int)
        inside = np.zeros(change.shape, bool)
        inside[top:bottom, left:right] = True
        if inside.all() or not inside.any():
            return False
        return bool(change[inside].mean() > _OWN_MOTION * change[~inside].mean() + _NOISE)

    @cached_property
    def grey(self) -> NDArray[np.uint8]:
        size = [max(1, round(side * self.scale)) for side in self.frame.image.shape[1::-1]]
        return cv2.resize(
            cv2.cvtColor(self.frame.image, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA
        )


def is_cut(before: ScaledFrame, after: ScaledFrame) -> bool:
    if before.frame.image.shape != after.frame.image.shape:
        return True
    if any(_changed_share(before, after, pan) <= _CUT_SHARE for pan in (0, _PAN)):
        return False
    # A fast pan or a change of light alters the thumbnail too, but flow can still follow it.
    return bool(_flow(before, after, _GRID * before.grey.shape[::-1])[1].mean() < _CUT_FOLLOWED)


def _changed_share(before: ScaledFrame, after: ScaledFrame, pan: int) -> float:
    """The least over shifts of up to `pan` cells."""
    inner = slice(_PAN, -_PAN)
    centre, wider = after.thumbnail[inner, inner], slice(_PAN - pan, pan - _PAN or None)
    panned = np.lib.stride_tricks.sliding_window_view(before.thumbnail[wider, wider], centre.shape)
    changed = np.abs(panned - centre) > _CUT_CHANGE * (panned + centre + _DARK) / 2
    return float((changed[..., 0] | changed[..., 1] | changed[..., 2]).mean(axis=(-2, -1)).min())


def _flow(before: ScaledFrame, after: ScaledFrame, start: Points) -> tuple[Points, NDArray[np.bool_]]:
    """Where points of the small copy went, and which of them come back when followed the other way."""
    there, found, _ = cv2.calcOpticalFlowPyrLK(
        before.grey, after.grey, start.astype(np.float32), None, **_FLOW
    )
    back, returned, _ = cv2.calcOpticalFlowPyrLK(after.grey, before.grey, there, None, **_FLOW)
    sound = (found & returned).ravel().astype(bool) & (np.linalg.norm(back - start, axis=1) < _ROUND_TRIP)
    return there.astype(np.float64), sound


def flowed(before: ScaledFrame, after: ScaledFrame, box: Box) -> Box | None:
    """Where the box has gone, by median flow (Kalal et al., ICPR 2010); None if that cannot be told."""
    start = (box[:2] + _GRID * (box[2:] - box[:2])) * before.scale
    there, sound = _flow(before, after, start)
    if sound.sum() < _LEAST_POINTS:
        return None
    start, there = start[sound] / before.scale, there[sound] / before.scale
    first, second = np.triu_indices(len(start), 1)
    spans = [np.linalg.norm(points[first] - points[second], axis=1) for points in (start, there)]
    growth = np.median(spans[1] / spans[0])
    shift = np.median(there - growth * start, axis=0)
    return (growth * box.reshape(2, 2) + shift).ravel()


def in_view(box: Box, image: Rgb) -> bool:
    height, width = image.shape[:2]
    x1, y1, x2, y2 = box.tolist()
    return (
        4 <= x2 - x1 <= 2 * max(width, height) and 0 <= (x1 + x2) / 2 < width and y2 > 1 and y1 < height - 1
    )


def appearance_in(image: Rgb, box: Box) -> NDArray[np.float64]:
    """The colours in the middle of a box, as a unit vector. The dot product of two is their likeness."""
    low, high = (corner.clip(0, np.subtract(image.shape[1::-1], 1)) for corner in (box[:2], box[2:]))
    columns, rows = (low + _COLOUR_SAMPLES[:, None] * (high - low)).astype(int).T
    pixels = image[rows[:, None], columns].reshape(-1, 3).T
    # Each pixel is shared between neighbouring levels, so that a change of light moves the histogram little.
    red, green, blue = (
        1 - np.abs(pixels[:, None] * ((_LEVELS - 1) / 255) - np.arange(_LEVELS)[:, None])
    ).clip(0)
    histogram = ((red[:, None] * green) @ blue.T).ravel()
    return np.sqrt(histogram / histogram.sum())
