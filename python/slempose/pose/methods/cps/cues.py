"""The last stage's features of each surviving limb, as bytes. Right arms are mirrored into left ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from slempose._core import cues as _kernels
from slempose.pose.cascade.channels import Channels, Plane
from slempose.pose.cascade.colour import nearest_colours, palette
from slempose.pose.cascade.detectors import HAND_DISTANCES, Responses
from slempose.pose.cascade.levels import Survivors
from slempose.pose.cascade.segments import Contours, Labels, Segmentation
from slempose.pose.limbs import grid
from slempose.pose.limbs.grid import Array

CUES = ("colour", "contours", "regions")
LENGTHS = np.array([28.0, 14, 19, 19, 14, 14])
"""The length in cells over which each part's cues are gathered."""
_COLOURS = 8
_HALF_WIDTHS = (5.0, 2.5, 1.3, 1.3, 1.0, 1.0)
_STRIP = (0.8, 4.8)
"""Where a limb's outline is looked for, in cells from its axis."""
_SHAPE_SCALES = np.array([20, 20, 20, 120, 120, 60, 6], np.float32)

_LIMB_CUES = [""] * (11 + len(HAND_DISTANCES)) + ["colour"] * 3 + ["contours"] * 2 + ["regions"] * 7
COLUMN_CUES = np.array([""] * 5 + ["colour", "regions"] + ["contours"] * 18 + 2 * _LIMB_CUES)
"""The cue behind each input of a clique; none for geometry and the detectors."""


class Limbs(NamedTuple):
    """One row per state, as `cpp/features/limb_pairs.hpp` describes."""

    features: NDArray[np.uint8]
    frames: NDArray[np.float32]
    colours: NDArray[np.float32]
    embeddings: NDArray[np.float32]
    support: NDArray[np.uint8]
    tracks: NDArray[np.uint64]


@dataclass(frozen=True, eq=False)
class ImageCues:
    colours: Plane
    """(80, 80, 10): skin, clothing, and one plane for each colour of the palette."""
    embedding: Plane
    superpixels: Labels
    contours: Contours

    @classmethod
    def of(cls, channels: Channels) -> "ImageCues":
        segmentation = Segmentation.of(channels.crop)
        colours = channels.lab_cells()
        labels = nearest_colours(colours, palette(colours[::2, ::2], _COLOURS))
        padding = _kernels.EMBEDDING_SIZE - segmentation.embedding.shape[1]
        return cls(
            np.dstack([channels.colour_maps, np.eye(_COLOURS, dtype=np.float32)[labels]]),
            np.pad(segmentation.embedding, ((0, 0), (0, padding)))[segmentation.basin_of_cell],
            segmentation.superpixels(),
            segmentation.contours(),
        )

    def describe(
        self, part: int, survivors: Sequence[Survivors], responses: Responses, mirrored: bool
    ) -> Limbs:
        states, margins = survivors[part]
        sticks = grid.to_sticks(states, LENGTHS[part])
        own = grid.mirrored_points(sticks) if mirrored else sticks
        axes = (own[:, 1] - own[:, 0]) / LENGTHS[part]
        twin = survivors[grid.MIRROR_PARTS[part]]
        twins_end = grid.to_sticks(twin.states[twin.margins.argmax()], LENGTHS[part])[1]
        detected = responses.parts[part].at(states)
        hands: Plane = np.zeros((len(states), len(HAND_DISTANCES)), np.float32)
        if part in responses.hands:
            hands = responses.hand_scores(part, states)

        colours = _kernels.stick_means(
            self.colours, _span(sticks, 0, 0.8), 8, _HALF_WIDTHS[part] * np.r_[-1:2]
        )
        far_skin = _kernels.stick_means(self.colours, _span(sticks, 0.8, 1.4), 4, [-1, 1])[:, 0]
        embeddings = _kernels.stick_means(self.embedding, _span(sticks, 0.25, 0.75), 6, [0])
        embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True) + 1e-6
        strip = np.multiply(_STRIP, -1 if mirrored else 1)
        outer, inner = self.contours.support(sticks, *strip), self.contours.support(sticks, *-strip)
        features = [
            *(2.5 * own.reshape(-1, 4) + 28, 128 + 127 * axes),
            *(128 + 20 * detected, 255 + 30 * (detected - detected.max()), 255 + 16 * margins),
            6 * np.linalg.norm(sticks[:, 1] - twins_end, axis=1),
            *(128 + 20 * hands, 128 + 20 * hands.max(axis=1)),
            *(255 * colours[:, :2], 255 * far_skin),
            *(outer[..., 1].max(axis=1), inner[..., 1].max(axis=1)),
            _SHAPE_SCALES * (1 + _kernels.region_shapes(self.superpixels, _span(sticks, 0, 0.75))),
        ]
        if part < grid.LEFT_UPPER_ARM:
            outer[:] = 0  # Only an upper arm and its forearm share an outline.
        return Limbs(
            np.ascontiguousarray(np.column_stack(features).clip(0, 255).astype(np.uint8).T),
            np.hstack([own[:, 0], axes]).astype(np.float32),
            np.ascontiguousarray(colours[:, 2:]),
            embeddings,
            outer,
            np.packbits(outer[..., -1] > 0, axis=1, bitorder="little").view("<u8")[:, 0],
        )


def _span(sticks: Array, start: float, end: float) -> Array:
    return sticks[:, :1] + np.array([[start], [end]]) * np.diff(sticks, axis=1)
