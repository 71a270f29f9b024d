"""Whether two aligned pictures are one picture. Key points cannot tell: a second shot has as many."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.io.images import Rgb
from slempose.retrieval.local.features import Floats
from slempose.retrieval.local.matching import mapped_corners
from slempose.retrieval.local.small_changes import is_retouched, refined, warp_back

Map = NDArray[np.float64]
Mask = NDArray[np.uint8]
Size = tuple[int, int]

_AREA, _FINE_AREA = 480_000, 4_000_000  # The second shows a page's or a screen's small print.
_LEAST_INSIDE, _LEAST_SHARE, _MOST_STRETCH = 0.85, 0.2, 2.0
_SLIVER, _SAME_SCALE = 0.02, 1.02
_BLUR, _WINDOW = 1.3, (15, 15)
_RIM = np.ones((9, 9), np.uint8)  # Near an edge, the blur mixes in what lies beyond it.
# What compression and resampling leave in a window: grey levels, a share of its contrast, and colour levels.
_NOISE, _SHARE_OF_CONTRAST, _COLOUR_NOISE = 4.0, 0.3, 14.0
_MOST_GAIN, _UNNOTICED_GAIN = 1.6, 1.04
_FAINT = 0.01  # The variance of detail that is no more than rounding.
_PLAIN_LEVELS, _STRAY_PIXELS = 24, 12


@dataclass(frozen=True, eq=False)
class ReducedPicture:
    """Pixels for comparing, at a reduced size, and the picture's own width and height."""

    pixels: NDArray[np.uint8]
    size: Size
    fine: "ReducedPicture | None" = None
    """In grey, and less reduced."""

    @classmethod
    def of(cls, image: Rgb) -> Self:
        size, area = image.shape[1::-1], math.prod(image.shape[:2])
        fine = cls(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size).scaled(math.sqrt(_FINE_AREA / area))
        return replace(cls(image, size).scaled(math.sqrt(_AREA / area)), fine=fine)

    def scaled(self, factor: float) -> Self:
        """With at most `factor` times its own width and height."""
        width, height = (max(1, round(side * factor)) for side in self.size)
        if width * height >= self.pixels.shape[0] * self.pixels.shape[1]:
            return self
        return type(self)(cv2.resize(self.pixels, (width, height), interpolation=cv2.INTER_AREA), self.size)

    @property
    def into_pixels(self) -> Map:
        """From the picture's own coordinates to OpenCV's in `pixels`, which start at a pixel's centre."""
        height, width = self.pixels.shape[:2]
        return np.array([[width / self.size[0], 0, -0.5], [0, height / self.size[1], -0.5], [0, 0, 1]])


@dataclass(frozen=True)
class Overlap:
    """How two copies relate. Each pair holds the first picture's value and the second's."""

    correlation: float
    """Of the detail. It is low for pictures that agree only because they are nearly blank."""
    shared: tuple[float, float]
    """The area that both show, in the picture's own pixels."""
    further: tuple[float, float]
    """The area that it alone shows. Bars and corners of one colour show nothing."""
    same_tones: bool
    """False if one was made lighter or darker."""

    def shows_more(self, which: int) -> bool:
        """Whether the first picture (0) or the second (1) shows more than a sliver that the other lacks."""
        return self.further[which] > _SLIVER * self.shared[which]


def stretching(first: Size, second: Size) -> Map:
    """The map that takes one whole picture onto the other."""
    return np.diag([second[0] / first[0], second[1] / first[1], 1.0])


def could_be_copies(first: Size, second: Size, affine: Map) -> bool:
    """Whether a map puts one picture inside the other, where it is more than a detail."""
    longer, shorter = np.linalg.svd(affine[:2, :2], compute_uv=False)
    if not shorter * _MOST_STRETCH > longer:
        return False
    corners = [mapped_corners(affine, first), mapped_corners(np.eye(3), second)]
    shared = cv2.intersectConvexConvex(*(each.astype(np.float32) for each in corners))[0]
    smaller, larger = sorted([math.prod(first) * longer * shorter, math.prod(second)])
    return bool(shared >= max(_LEAST_INSIDE * smaller, _LEAST_SHARE * larger))


def compare(first: ReducedPicture, second: ReducedPicture, affine: Map) -> Overlap | None:
    """None unless all that both show is the same. `affine` takes the first's pixels to the second's."""
    pictures, between = _equally_fine(first, second, affine)
    one, other = (_blurred(each.pixels) for each in pictures)
    moved = warp_back(other, between, one.shape, cv2.BORDER_REPLICATE)

    frames = [np.ones(each.shape[:2], np.uint8) for each in (one, other)]
    shared = frames[0] & warp_back(frames[1], between, one.shape)
    if (agreement := _agreement(one, moved, shared)) is None:
        if _frames_coincide(first.size, second.size, affine):
            return None
        # Bars, or the corners that turning has left, may lie over parts that the other picture shows.
        frames = [_without_padding(each) for each in (one, other)]
        shared = frames[0] & warp_back(frames[1], between, one.shape)
        is_large = shared.sum() >= _LEAST_SHARE * max(frames[0].sum(), frames[1].sum())
        if not is_large or (agreement := _agreement(one, moved, shared)) is None:
            return None
    masks = shared, warp_back(shared, np.linalg.inv(between).astype(np.float64), other.shape)
    areas = [
        (
            float(mask.mean()) * math.prod(picture.size),
            _further_share(pixels, frame, mask) * math.prod(picture.size),
        )
        for picture, pixels, frame, mask in zip(pictures, (one, other), frames, masks, strict=True)
    ]
    correlation, gain = agreement
    same_tones = 1 / _UNNOTICED_GAIN < gain < _UNNOTICED_GAIN
    overlap = Overlap(correlation, (areas[0][0], areas[1][0]), (areas[0][1], areas[1][1]), same_tones)
    if overlap.shows_more(0) and overlap.shows_more(1):  # Neither was made from the other: the camera moved.
        return None
    if first.fine and second.fine and _differ_finely(first.fine, second.fine, affine, shared, gain):
        return None
    return overlap


def _equally_fine(
    first: ReducedPicture, second: ReducedPicture, affine: Map
) -> tuple[tuple[ReducedPicture, ReducedPicture], Map]:
    """The two without the detail that either has lost, and the map between their `pixels`."""
    scale = math.sqrt(abs(np.linalg.det(affine)))
    ratio = first.into_pixels[0, 0] / (second.into_pixels[0, 0] * scale)
    if ratio > _SAME_SCALE:
        first = first.scaled(first.into_pixels[0, 0] / ratio)
    elif ratio < 1 / _SAME_SCALE:
        second = second.scaled(second.into_pixels[0, 0] * ratio)
    return (first, second), second.into_pixels @ affine @ np.linalg.inv(first.into_pixels)


def _differ_finely(
    first: ReducedPicture, second: ReducedPicture, affine: Map, shared: Mask, gain: float
) -> bool:
    pictures, between = _equally_fine(first, second, affine)
    one, other = pictures[0].pixels, cv2.convertScaleAbs(pictures[1].pixels, alpha=gain)
    between = refined(one, other, between)
    inside = cv2.resize(
        cv2.erode(shared, _RIM, borderValue=(0,)), one.shape[::-1], interpolation=cv2.INTER_NEAREST
    )
    if is_retouched(one, warp_back(other, between, one.shape), inside):
        return True
    is_finer = one.size > shared.size
    return is_finer and _exceeds_noise(
        _blurred(one), warp_back(_blurred(other), between, one.shape), _window_means(inside)
    )


def _agreement(one: Floats, other: Floats, shared: Mask) -> tuple[float, float] | None:
    """The correlation, and how many times lighter `one` is; None if any window differs by more than noise."""
    inside = cv2.erode(shared, _RIM, borderValue=(0,))
    if not inside.any():
        return None
    first, second = (cv2.split(cv2.cvtColor(each, cv2.COLOR_RGB2YCrCb)) for each in (one, other))
    (mean, spread), (other_mean, other_spread) = (
        np.ravel(cv2.meanStdDev(x[0], mask=inside)) for x in (first, second)
    )
    gain = float(mean / other_mean if min(spread, other_spread) > _NOISE else 1)
    if not 1 / _MOST_GAIN < gain < _MOST_GAIN:
        return None
    windowed = _window_means(inside)
    colours = max(np.abs(windowed(first[i] - gain * second[i])).max() for i in (1, 2))
    if colours > _COLOUR_NOISE or _exceeds_noise(first[0], gain * second[0], windowed):
        return None
    details = np.array([(x[0] - windowed(x[0]))[inside > 0] for x in (first, second)], np.float64)
    products = details @ details.T / details.shape[1]
    correlation = products[0, 1] / math.sqrt((products[0, 0] + _FAINT) * (products[1, 1] + _FAINT))
    return float(correlation), gain


def _window_means(inside: Mask) -> Callable[[Floats], Floats]:
    """What takes the mean, in each window, of the values that lie inside."""
    weights = inside.astype(np.float32)
    totals = np.maximum(cv2.blur(weights, _WINDOW), 0.2)
    return lambda values: cv2.blur(values * weights, _WINDOW) / totals


def _exceeds_noise(one: Floats, other: Floats, windowed: Callable[[Floats], Floats]) -> bool:
    grey = (one + other) / 2
    contrast = np.sqrt(np.maximum(windowed(grey * grey) - windowed(grey) ** 2, 0))
    return bool((windowed((one - other) ** 2) > (_NOISE + _SHARE_OF_CONTRAST * contrast) ** 2).any())


def _blurred(pixels: NDArray[np.uint8]) -> Floats:
    return cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), _BLUR)


def _frames_coincide(first: Size, second: Size, affine: Map) -> bool:
    gaps = mapped_corners(affine, first)[:, None] - mapped_corners(np.eye(3), second)
    return bool(np.linalg.norm(gaps, axis=2).min(axis=1).max() < 0.02 * max(second))


def _without_padding(pixels: Floats) -> Mask:
    """The convex hull of all that differs from the colour of the corners, if they have one colour."""
    corners = pixels[[0, 0, -1, -1], [0, -1, 0, -1]]
    colour, mask = np.median(corners, axis=0), np.zeros(pixels.shape[:2], np.uint8)
    points = cv2.findNonZero(_differs(pixels, colour).astype(np.uint8))
    if points is None or _differs(corners, colour).sum() > 1:
        return mask + 1
    # The blur has spread the content into the padding.
    return cv2.erode(cv2.fillConvexPoly(mask, cv2.convexHull(points), (1,)), np.ones((5, 5), np.uint8))


def _further_share(pixels: Floats, frame: Mask, shared: Mask) -> float:
    """The share of the picture that lies outside `shared`, unless that is all of one colour."""
    outside = pixels[frame > cv2.dilate(shared, _RIM)]
    is_plain = not len(outside) or _differs(outside, np.median(outside[::16], axis=0)).sum() <= _STRAY_PIXELS
    return 0.0 if is_plain else float(np.mean(frame > shared))


def _differs(pixels: Floats, colour: Floats) -> NDArray[np.bool_]:
    return np.abs(pixels - colour).max(axis=-1) > _PLAIN_LEVELS
