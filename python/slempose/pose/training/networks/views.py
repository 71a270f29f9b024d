"""Random views of a sample: moved, scaled, turned, mirrored, cut off, recoloured, blurred and covered."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.io.images import Rgb
from slempose.pose.boxes import Boxes, bounds
from slempose.pose.crop import Placement, Points, resample, rotation
from slempose.pose.heatmaps.springs import ANY_WAY
from slempose.pose.networks.framings import ExtentFraming
from slempose.pose.networks.windows import Window, brightened
from slempose.pose.training.networks.samples import Sample

_RARE_TURNS = 0.06
_CLOSE_UPS = 0.2
_CUT_OFF = 0.15


class View(NamedTuple):
    """Positions are shares of the view's side."""

    placement: NDArray[np.float64]
    """The affine map from its pixels to the sample's."""
    shown: Boxes
    """The part of the sample that is not cut off, in its pixels."""
    points: Points
    visible: NDArray[np.float64]
    extent: Boxes


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    size: int
    rotation: float
    """Degrees each way."""
    mirror_order: Sequence[int] | None
    """None if the subject's sides have no names, and so cannot be exchanged."""
    people: bool = False
    """Photos often show only the top of a person, and now and then one who is upside down."""
    strength: float = 1.0
    """Scales the changes of position and size, and how often colours change and parts are hidden."""

    def place(self, sample: Sample, random: np.random.Generator) -> View:
        shown = self._shown(sample, random)
        box = np.concatenate(
            [np.maximum(sample.extent[:2], shown[:2]), np.minimum(sample.extent[2:], shown[2:])]
        )
        cut_off = np.asarray(((sample.points < shown[:2]) | (sample.points > shown[2:])).any(axis=1))
        points = np.where(cut_off[:, None], np.nan, sample.points)
        outline = outline_of(box, points)
        turn = self._turn(random)
        window = Window.around(bounds(outline @ rotation(turn)), ExtentFraming().margin)
        side = window.side * np.exp(self.strength * random.triangular(-0.28, 0, 0.36))
        shift = self.strength * window.side * random.triangular(-0.13, 0, 0.13, 2)
        mirrored = self.mirror_order is not None and random.uniform() < 0.5
        placement = Window(rotation(turn) @ window.centre + shift, side, turn).placement(
            self.size, mirrored=mirrored
        )
        points, outline = (
            (Placement(placement).from_image(each) + 0.5) / self.size for each in (points, outline)
        )
        order = list(self.mirror_order or ()) if mirrored else slice(None)
        extent = np.concatenate([outline.min(axis=0), outline.max(axis=0)])
        return View(placement, shown, points[order], np.where(cut_off, 0, sample.visible)[order], extent)

    def render(self, sample: Sample, view: View, random: np.random.Generator) -> Rgb:
        left, top, right, bottom = view.shown.clip(0, 1e6).astype(int)
        placement = view.placement - [[0, 0, left], [0, 0, top]]
        pixels = resample(
            sample.picture.pixels()[top : bottom + 1, left : right + 1], placement, (self.size,) * 2
        ).image
        return spoiled(pixels, self.strength, random)

    def _turn(self, random: np.random.Generator) -> float:
        """Small turns are the commonest, unless the subject may face any way."""
        if self.people and self.rotation and random.uniform() < _RARE_TURNS:
            return random.uniform(-np.pi, np.pi)
        share = random.uniform(-1, 1) * (1 if self.rotation >= ANY_WAY else random.uniform())
        return float(np.radians(share * self.rotation))

    def _shown(self, sample: Sample, random: np.random.Generator) -> Boxes:
        """As though the picture ended sooner, on one side."""
        shown, draw = np.array([-np.inf, -np.inf, np.inf, np.inf]), random.uniform() / self.strength
        whole_person = self.people and not np.isnan(sample.points[-1, 0])
        if whole_person and draw < _CLOSE_UPS:
            side, share = 3, random.uniform(0.2, 0.72)
        elif draw > 1 - _CUT_OFF:
            side, share = int(random.integers(4)), random.uniform(-0.1, 0.3)
        else:
            return shown
        shown[side] = sample.extent[side] + share * (sample.extent[side - 2] - sample.extent[side])
        return shown


def outline_of(box: Boxes, points: Points) -> Points:
    """Points whose bounds are the box, and stay near the subject's when they are turned."""
    inside = points[~np.isnan(points[:, 0])].clip(box[:2], box[2:])
    if not len(inside):
        inside = (box[None, :2] + box[2:]) / 2
    extremes = inside[np.concatenate([inside.argmin(axis=0), inside.argmax(axis=0)])]
    extremes[range(4), [0, 1, 0, 1]] = box
    return np.vstack([inside, extremes])


def spoiled(pixels: Rgb, strength: float, random: np.random.Generator, *, cover: bool = True) -> Rgb:
    """As another camera might have taken it, and as a network is given it."""
    for change, chance in ((_recoloured, 0.7), (_blurred, 0.12), (_covered, 0.15 * cover)):
        if random.uniform() < strength * chance:
            pixels = change(pixels, random)
    return brightened(pixels)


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
