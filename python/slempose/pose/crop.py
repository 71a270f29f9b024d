"""Cutting a subject out of a picture, and carrying points between the two.

Points are (x, y), with whole numbers at pixel centres.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.io.images import Rgb

Points = NDArray[np.float64]

_DETAIL_SIZE = (16, 16)
_DETAIL_RAMP = (1.5, 5.0)  # In grey levels. People in film stills give over 20.


@dataclass(frozen=True, eq=False)
class Placement:
    """Where a crop, or any grid, lies in the picture."""

    to_source: NDArray[np.float64]
    """The (2, 3) affine map from its own pixels to the picture's."""

    def to_image(self, points: ArrayLike) -> Points:
        return np.asarray(points) @ self.to_source[:, :2].T + self.to_source[:, 2]

    def from_image(self, points: ArrayLike) -> Points:
        return (np.asarray(points) - self.to_source[:, 2]) @ np.linalg.inv(self.to_source[:, :2]).T


@dataclass(frozen=True, eq=False)
class Crop(Placement):
    image: Rgb


@dataclass(frozen=True)
class CropRegion:
    """A region around a torso box, in widths of that box from the midpoint of its top edge."""

    half_width: float
    above: float
    below: float

    def placement(
        self, box: NDArray[np.float64], size: tuple[int, int], *, mirrored: bool = False, turn: float = 0.0
    ) -> NDArray[np.float64]:
        """`Crop.to_source` for a crop of `size` (width, height), turned by `turn` radians about the neck."""
        unit = box[2] - box[0]
        step = unit * np.array([2 * self.half_width, self.above + self.below]) / size
        neck = np.array([size[0] / 2, unit * self.above / step[1]]) - 0.5
        linear = rotation(turn) * step * (-1 if mirrored else 1, 1)
        return np.column_stack([linear, ((box[0] + box[2]) / 2, box[1]) - linear @ neck])

    def crop(
        self,
        image: Rgb,
        box: NDArray[np.float64],
        size: tuple[int, int],
        *,
        mirrored: bool = False,
        turn: float = 0.0,
    ) -> Crop:
        return resample(image, self.placement(box, size, mirrored=mirrored, turn=turn), size)


def resample(image: Rgb, to_source: NDArray[np.float64], size: tuple[int, int]) -> Crop:
    """The crop of `size` (width, height) under an affine map, antialiased, and black outside the image."""
    corners = np.array([[-1, -1, 1], [size[0], -1, 1], [-1, size[1], 1], [*size, 1]]) @ to_source.T
    step = np.sqrt(abs(np.linalg.det(to_source[:, :2])))
    extent = image.shape[1::-1]
    low = np.clip(np.floor(corners.min(0) - step), 0, extent).astype(int)
    high = np.clip(np.ceil(corners.max(0) + step + 1), 0, extent).astype(int)
    if (high <= low).any():
        return Crop(to_source, np.zeros((size[1], size[0], 3), np.uint8))
    region = image[low[1] : high[1], low[0] : high[0]]
    to_region = to_source - np.column_stack([np.zeros((2, 2)), low])
    # Bilinear sampling aliases when it shrinks by much, so halve by area first.
    while step > 1.6 and min(region.shape[:2]) >= 2:
        region = shrunk(region, 2)
        to_region = to_region / 2 - [[0, 0, 0.25]]
        step /= 2
    return Crop(to_source, warp(region, to_region, size))


def warp(
    image: NDArray, to_source: NDArray[np.float64], size: tuple[int, int], *, outside: float = 0.0
) -> NDArray:
    """Plain bilinear sampling, for maps that hardly shrink."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, to_source, size, flags=flags, borderValue=outside)


def shrunk(image: Rgb, factor: int) -> Rgb:
    """The means of squares of `factor` pixels a side. Pixels that fill no square are dropped."""
    rows, columns = image.shape[0] // factor, image.shape[1] // factor
    whole = image[: rows * factor, : columns * factor]
    return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)


def rotation(turn: float) -> NDArray[np.float64]:
    return np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])


def linear_weights(first: NDArray, second: NDArray) -> NDArray:
    """(*first, second): the weights of linear interpolation between places and knots that are 1 apart."""
    return (1 - np.abs(first[..., None] - second)).clip(0)


def visible_detail(image: Rgb, box: NDArray[np.float64]) -> float:
    """1 for any photograph, falling to 0 where the torso and its surroundings are blank.

    Coarse second differences are blind to the shading and the noise of a bare wall.
    """
    width = box[2] - box[0]
    left, top, right, bottom = (box + width * np.array([-1, -1, 1, 0])).clip(0).astype(int)
    step = 1 + int(width) // 64
    pixels = image[top : bottom + 1 : step, left : right + 1 : step]
    if not pixels.size:
        return 0.0
    coarse = cv2.resize(pixels, _DETAIL_SIZE, interpolation=cv2.INTER_AREA)
    detail = cv2.Laplacian(coarse, cv2.CV_32F)[1:-1, 1:-1].std(axis=(0, 1)).max()
    return float(np.interp(detail, _DETAIL_RAMP, (0, 1)))
