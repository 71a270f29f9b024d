"""Training pictures: each subject is cut out once, then seen through many random views."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.io.images import Rgb
from slempose.pose.crop import Placement, Points, resample
from slempose.pose.heatmaps.springs import ANY_WAY
from slempose.pose.networks.windows import Window, brightened

_REACH = 0.8  # of a patch from its window's centre, in sides of the window
_STEADIED_ROTATION = 40.0
_OVERSAMPLING = 1.25
_JPEG_QUALITY = 95


@dataclass(frozen=True, eq=False)
class Patch:
    """The surroundings of a window. They are kept as JPEG, so that hours of video fit in memory."""

    jpeg: bytes
    window: Window
    points: Points
    """(joints, 2), NaN where not labelled. Like the window, in the patch's pixels."""
    steadied: bool = False
    """The window is turned with its subject, so views need turn only as far as a first look errs."""

    @classmethod
    def cut(cls, image: Rgb, window: Window, points: Points, size: int) -> Self:
        """With enough detail for views of `size` pixels."""
        extent = np.array(image.shape[1::-1])
        low = np.clip(window.centre - _REACH * window.side, 0, extent - 1).astype(int)
        high = np.clip(window.centre + _REACH * window.side, low + 1, extent).astype(int)
        region = image[low[1] : high[1], low[0] : high[0]]
        scale = min(1.0, _OVERSAMPLING * size / window.side)
        width, height = np.maximum(1, np.round(scale * (high - low))).astype(int).tolist()
        region = np.asarray(cv2.resize(region, (width, height), interpolation=cv2.INTER_AREA), np.uint8)
        centre, *moved = (np.vstack([window.centre, points]) - low + 0.5) * (width, height) / (
            high - low
        ) - 0.5
        jpeg = cv2.imencode(".jpg", region[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1]
        return cls(jpeg.tobytes(), Window(centre, scale * window.side), np.reshape(moved, (-1, 2)))

    def turned(self, turn: float) -> Self:
        return replace(self, window=replace(self.window, turn=turn), steadied=True)

    def pixels(self) -> Rgb:
        decoded = cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR)
        return np.asarray(cv2.cvtColor(np.asarray(decoded), cv2.COLOR_BGR2RGB), np.uint8)


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    size: int
    rotation: float
    """Degrees each way."""
    mirror_order: Sequence[int] | None
    """None if the subject's sides have no names, and so cannot be exchanged."""
    strength: float = 1.0
    """Scales the changes of position and size, and how often colours change and parts are hidden."""

    def view(self, patch: Patch, random: np.random.Generator) -> tuple[Rgb, Points]:
        """Pixels, and the joints as shares of the view's side."""
        placement, points = self.place(patch, random)
        pixels = resample(patch.pixels(), placement, (self.size, self.size)).image
        for change, chance in ((_recoloured, 0.7), (_blurred, 0.15), (_covered, 0.2), (_cut_off, 0.15)):
            if random.uniform() < self.strength * chance:
                pixels = change(pixels, random)
        return brightened(pixels), points

    def place(self, patch: Patch, random: np.random.Generator) -> tuple[NDArray[np.float64], Points]:
        """A view's geometry alone: the affine map from its pixels to the patch's, and its joints."""
        side = patch.window.side * np.exp(self.strength * random.triangular(-0.35, 0, 0.35))
        shift = self.strength * side * random.triangular(-0.12, 0, 0.12, 2)
        limit = _STEADIED_ROTATION if patch.steadied else self.rotation
        # Small turns are the commonest, unless the subject may face any way.
        share = random.uniform(-1, 1) if limit >= ANY_WAY else random.uniform(-1, 1) * random.uniform()
        mirrored = self.mirror_order is not None and random.uniform() < 0.5
        window = Window(patch.window.centre + shift, side, patch.window.turn + np.radians(share * limit))
        placement = window.placement(self.size, mirrored=mirrored)
        points = (Placement(placement).from_image(patch.points) + 0.5) / self.size
        return placement, points[list(self.mirror_order or ())] if mirrored else points


def _recoloured(image: Rgb, random: np.random.Generator) -> Rgb:
    saturation = 0.0 if random.uniform() < 0.08 else random.uniform(0.6, 1.7)
    mixing = saturation * np.eye(3) + (1 - saturation) / 3 + random.normal(0, 0.04, (3, 3))
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(random.uniform(-0.5, 0.25))
    return np.asarray(cv2.LUT(cv2.transform(image, mixing), curve.round().astype(np.uint8)), np.uint8)


def _blurred(image: Rgb, random: np.random.Generator) -> Rgb:
    across, down = random.uniform(0.002, 0.009, 2) * len(image)
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigmaX=across, sigmaY=down), np.uint8)


def _covered(image: Rgb, random: np.random.Generator) -> Rgb:
    """One rectangle hidden under another from the same picture, upside down."""
    sides = (random.uniform(0.1, 0.3, 2) * len(image)).astype(int)
    (top, left), (from_top, from_left) = random.integers(0, len(image) - sides, (2, 2))
    covered = image.copy()
    cover = image[from_top : from_top + sides[0], from_left : from_left + sides[1]]
    covered[top : top + sides[0], left : left + sides[1]] = cover[::-1]
    return covered


def _cut_off(image: Rgb, random: np.random.Generator) -> Rgb:
    """As though the picture ended sooner: most often below, as in a portrait."""
    cut = image.copy()
    quarter_turns = random.choice([1, 2, 3], p=[0.2, 0.6, 0.2])
    np.rot90(cut, quarter_turns)[: int(random.uniform(0.1, 0.38) * len(image))] = 0
    return cut
