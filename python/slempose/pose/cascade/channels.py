"""The feature planes that the limb detectors read, computed once and steered to each angle."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.io.images import Rgb
from slempose.pose.cascade.colour import skin_and_clothing
from slempose.pose.limbs.grid import ANGLE_STEP, ANGLES, FRAMING, SIDE

Plane = NDArray[np.float32]

CELL = 3
"""Pixels of the crop per cell of the grid."""
CROP_SIZE = (CELL * SIDE, CELL * SIDE)
ORIENTATIONS = ANGLES // 2
STEERED_GROUPS = 3
"""The planes start with this many groups, of one plane per unsigned orientation."""
PLAIN_PLANES = 10
PLANES = STEERED_GROUPS * ORIENTATIONS + PLAIN_PLANES

# Colour differences are small in Lab's bytes, but say more about outlines than shading does.
_LAB_WEIGHTS = np.array([1, 2, 2], np.float32)
_CELL_OF_PIXEL = np.arange(SIDE * SIDE).reshape(SIDE, SIDE).repeat(CELL, 0).repeat(CELL, 1).ravel()


@dataclass(frozen=True, eq=False)
class Channels:
    """One subject's crop, and the maps that are cheap enough to compute before any state is pruned."""

    crop: Rgb
    colour_maps: Plane
    """(80, 80, 2): skin and clothing."""
    planes: NDArray[np.uint8]

    @classmethod
    def of(cls, image: Rgb, box: NDArray[np.float64]) -> "Channels":
        crop = FRAMING.crop(image, box, CROP_SIZE).image
        colour_maps = skin_and_clothing(_to_cells(crop))
        return cls(crop, colour_maps, np.ascontiguousarray(_detector_planes(crop, colour_maps)))

    def lab_cells(self) -> NDArray[np.uint8]:
        return cv2.cvtColor(_to_cells(self.crop), cv2.COLOR_RGB2Lab)


def _to_cells(crop: Rgb) -> Rgb:
    return cv2.resize(crop, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def weighted_lab(image: Rgb) -> Plane:
    lab = cv2.cvtColor(image, cv2.COLOR_RGB2Lab).astype(np.float32)
    return cv2.transform(lab, np.diag(_LAB_WEIGHTS))


def blur(planes: Plane, sigma: float) -> Plane:
    side = 2 * round(2.5 * sigma) + 1
    return cv2.GaussianBlur(planes, (side, side), sigma)


def colour_gradient(lab: Plane) -> tuple[Plane, Plane]:
    """Di Zenzo's gradient of a colour image: its strength, and its direction in [0, pi]."""
    dx, dy = (cv2.Sobel(lab, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    xx, yy, xy = (cv2.transform(product, np.ones((1, 3))) for product in (dx * dx, dy * dy, dx * dy))
    energy, doubled = cv2.cartToPolar(xx - yy, 2 * xy)
    return np.sqrt(energy), doubled / 2


def _detector_planes(crop: Rgb, colour_maps: Plane) -> NDArray[np.uint8]:
    """(PLANES, 80, 80) from the crop and its skin and clothing maps.

    Orientation o of a steered group answers to edges that run along the grid's angle o.
    """
    lab = weighted_lab(crop)
    coarse = cv2.resize(lab, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    fine_edges = _normalised(_pooled_orientations(lab), 1.0)
    coarse_edges = _normalised(_orientations(*colour_gradient(coarse), np.arange(SIDE * SIDE)), 2.0)
    near, around = blur(coarse, 0.7), blur(coarse, 4)
    lightness = coarse[10:60, 20:60, 0]
    planes = [
        *(
            110 * np.sqrt(edges)
            for edges in (blur(fine_edges, 0.7), blur(fine_edges, 1.8), blur(coarse_edges, 1.0))
        ),
        50 * blur(fine_edges.sum(axis=2), 1.0),
        128 + 40 * (near[..., 0] - lightness.mean()) / (lightness.std() + 5),
        128 + 1.5 * (near[..., 1:] - 256),
        128 + (near - around) * (200 / (around[..., :1] + 40)) * _LAB_WEIGHTS,
        255 * blur(colour_maps, 0.8),
        255 * blur(colour_maps[..., 0], 2.0),
    ]
    return np.dstack(planes).clip(0, 255).astype(np.uint8).transpose(2, 0, 1)


def _pooled_orientations(lab: Plane) -> Plane:
    return _orientations(*colour_gradient(lab), _CELL_OF_PIXEL) / np.float32(CELL**2)


def _orientations(strength: Plane, direction: Plane, cell_of_pixel: NDArray[np.intp]) -> Plane:
    """(80, 80, ORIENTATIONS): each pixel votes for its nearest orientation, and less for the next two."""
    nearest = np.rint(direction.ravel() / ANGLE_STEP).astype(np.intp) % ORIENTATIONS
    votes = np.bincount(cell_of_pixel * ORIENTATIONS + nearest, strength.ravel(), SIDE * SIDE * ORIENTATIONS)
    return (votes.astype(np.float32).reshape(-1, ORIENTATIONS) @ _SPREAD).reshape(SIDE, SIDE, ORIENTATIONS)


_SPREAD = sum(
    share * np.roll(np.eye(ORIENTATIONS, dtype=np.float32), shift, 0)
    for shift, share in ((-1, 0.25), (0, 0.5), (1, 0.25))
)


def _normalised(edges: Plane, floor: float) -> Plane:
    """Divided by the gradient strength nearby, as HOG's blocks do; `floor` keeps noise down."""
    return edges * (2 / (blur(edges.sum(axis=2), 2.0) + floor))[..., None]
