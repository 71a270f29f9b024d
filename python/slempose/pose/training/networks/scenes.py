"""Whole pictures for a locator to learn from, and random views of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from slempose.io.images import Rgb
from slempose.pose.boxes import Boxes
from slempose.pose.crop import Placement, Points, resample, rotation
from slempose.pose.heatmaps.springs import ANY_WAY
from slempose.pose.locators.network import fitted_size, resized
from slempose.pose.training.networks.samples import Packed
from slempose.pose.training.networks.views import spoiled

_DETAIL = 1.5  # pixels kept for each that the locator sees, so that a close view is still sharp
_TWO_PANELS = 0.5
_ON_A_SUBJECT = 0.75
_SIDEWAYS = 0.04
_MOSTLY_CUT_OFF = 0.3


@dataclass(frozen=True, eq=False)
class PackedScene:
    picture: Packed
    outlines: list[Points]
    """For each subject, points whose bounds are its box."""
    complete: bool
    """False if it may show further subjects."""
    scale: float
    """From its pixels to those that the locator would see."""

    @classmethod
    def of(cls, image: Rgb, outlines: Sequence[Points], complete: bool, area: float) -> Self:
        limit = np.array(image.shape[1::-1])
        size = np.minimum(fitted_size(limit, _DETAIL**2 * area), limit)
        moved = [(each + 0.5) * size / limit - 0.5 for each in outlines]
        return cls(Packed.of(resized(image, size)), moved, complete, float(np.sqrt(area / size.prod())))


class SceneView(NamedTuple):
    pixels: Rgb
    boxes: Boxes
    """Counted from the corner of the first pixel."""
    known: NDArray[np.bool_]
    """The pixels of which the labels tell whether a subject is there."""


@dataclass(frozen=True, kw_only=True)
class SceneAugmentation:
    size: int
    rotation: float
    """Degrees each way."""
    zoom: float
    """The greatest factor by which subjects grow or shrink."""

    def view(self, scenes: Sequence[PackedScene], random: np.random.Generator) -> SceneView:
        """Of the first scene, or of two side by side, which wastes fewer pixels on borders."""
        if random.uniform() >= _TWO_PANELS:
            return self._panel(scenes[0], np.array([self.size] * 2), random)
        axis = random.integers(2)
        split = round(self.size * random.uniform(0.35, 0.65)) * np.eye(2, dtype=int)[axis]
        sizes = np.where(split, split, self.size), self.size - split
        first, second = (self._panel(scene, size, random) for scene, size in zip(scenes, sizes, strict=True))
        return SceneView(
            np.concatenate([first.pixels, second.pixels], 1 - axis),
            np.vstack([first.boxes, second.boxes + np.tile(split, 2)]),
            np.concatenate([first.known, second.known], 1 - axis),
        )

    def _panel(self, scene: PackedScene, size: NDArray[np.int64], random: np.random.Generator) -> SceneView:
        image = scene.picture.pixels()
        placement = self._placement(scene, np.array(image.shape[1::-1]), size, random)
        pixels = spoiled(
            resample(image, placement, (int(size[0]), int(size[1]))).image, 0.7, random, cover=False
        )
        outlines = [Placement(placement).from_image(each) + 0.5 for each in scene.outlines]
        whole = np.reshape([[each.min(axis=0), each.max(axis=0)] for each in outlines], (-1, 2, 2))
        shown = whole.clip(0, size)
        sides = shown[:, 1] - shown[:, 0]
        kept = (sides.prod(1) > _MOSTLY_CUT_OFF * (whole[:, 1] - whole[:, 0]).prod(1)) | (
            sides.min(1) > size.min() / 3
        )
        kept &= sides.min(1) > 2
        known = np.full(pixels.shape[:2], scene.complete)
        for (left, top), (right, bottom), counts in zip(
            *shown.round().astype(int).swapaxes(0, 1), kept, strict=True
        ):
            if counts != scene.complete:
                known[top:bottom, left:right] = counts
        return SceneView(pixels, shown[kept].reshape(-1, 4), known)

    def _placement(
        self,
        scene: PackedScene,
        limit: NDArray[np.int64],
        size: NDArray[np.int64],
        random: np.random.Generator,
    ) -> NDArray[np.float64]:
        step = self.zoom ** random.triangular(-1, 0, 1) / scene.scale
        # Without joints, the box of a turned subject is known only after quarter turns.
        turn = np.radians(random.uniform(-1, 1) * (self.rotation if self.rotation >= ANY_WAY else 4))
        turn += np.pi / 2 * random.integers(4) * (random.uniform() < _SIDEWAYS)
        centre = random.uniform(0, limit)
        if scene.outlines and random.uniform() < _ON_A_SUBJECT:
            outline = scene.outlines[random.integers(len(scene.outlines))]
            centre = outline.mean(axis=0) + step * size * random.uniform(-0.35, 0.35, 2)
        slack = np.abs(limit - step * size) / 2
        linear = rotation(turn) * step * (random.choice([-1, 1]), 1)
        return np.column_stack(
            [linear, centre.clip(limit / 2 - slack, limit / 2 + slack) - linear @ size / 2]
        )
