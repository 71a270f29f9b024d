"""A normalised cut of the crop, and the superpixels and contours that follow from it.

The cut is that of the pixel graph, restricted to cuts that do not split any of 400 watershed basins. The
eigenproblem then has 400 unknowns, and borders still lie on the picture's edges.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from slempose._core import cues as _kernels
from slempose.io.images import Rgb
from slempose.pose.cascade.channels import Plane, blur, colour_gradient, weighted_lab
from slempose.pose.limbs.grid import SIDE

Labels = NDArray[np.int32]

SEGMENTS = 30
SUPERPIXELS = 125
_PIXELS_PER_CELL = 2
_SIZE = _PIXELS_PER_CELL * SIDE
_SEEDS_PER_SIDE = 20
_LINK_RADIUS = 3
_BOUNDARY_SCALE = 0.08
_LEAST_OPENNESS = 3e-4
_ROTATION_ROUNDS = 8
_SHORTEST_CONTOUR = 10
_FAINTEST_EDGE = 0.25
_MOST_CONTOURS = _kernels.CONTOUR_TRACKS // 2


@dataclass(frozen=True, eq=False)
class Contours:
    points: NDArray[np.float32]
    """(points, 4), a cell apart: x and y on the grid, and the unit tangent."""
    numbers: Labels
    """Each point's contour."""

    def support(self, sticks: NDArray[np.floating], near: float, far: float) -> NDArray[np.uint8]:
        """(sticks, tracks, tolerances): how much of each stick's length each contour runs beside."""
        return _kernels.contour_support(self.points, self.numbers, sticks, near, far)


@dataclass(frozen=True, eq=False)
class Segmentation:
    boundaries: Plane
    """(160, 160)"""
    basins: Labels
    embedding: NDArray[np.float32]
    """(basins, 30): the leading eigenvectors, each row of unit length."""
    segment_of_basin: Labels

    @classmethod
    def of(cls, crop: Rgb) -> "Segmentation":
        small = cv2.resize(crop, (_SIZE, _SIZE), interpolation=cv2.INTER_AREA)
        boundaries = boundary_strength(small)
        basins = _watershed(small, boundaries)
        openness = np.exp(-boundaries / _BOUNDARY_SCALE) + _LEAST_OPENNESS
        affinities = _kernels.region_affinities(openness, basins, _SEEDS_PER_SIDE**2, _LINK_RADIUS)
        embedding = cut_embedding(affinities, SEGMENTS)
        return cls(boundaries, basins, embedding, discretise(embedding))

    @cached_property
    def basin_of_cell(self) -> Labels:
        return self.basins[::_PIXELS_PER_CELL, ::_PIXELS_PER_CELL]

    def superpixels(self) -> Labels:
        """(80, 80): the segments, split by embedding and place."""
        labels = self.basins.ravel()
        sizes = np.bincount(labels)
        places = [
            3 * np.bincount(labels, axis.ravel()) / (_SIZE * sizes) for axis in np.indices((_SIZE, _SIZE))
        ]
        points = np.column_stack([self.embedding, *places])
        return _kernels.split_groups(points, sizes, self.segment_of_basin, SUPERPIXELS)[self.basin_of_cell]

    def contours(self) -> Contours:
        traced = _kernels.trace_contours(self.segment_of_basin[self.basins], _PIXELS_PER_CELL)
        # A normalised cut also divides plain areas, where there is no outline.
        on_edge = cv2.dilate(self.boundaries, None) > _FAINTEST_EDGE
        visible = (each[on_edge[*each[:, 1::-1].astype(int).T]] for each in traced)
        kept = [contour for contour in visible if len(contour) >= _SHORTEST_CONTOUR][:_MOST_CONTOURS]
        points = np.concatenate([np.empty((0, 4), np.float32), *kept])
        points[:, :2] = (points[:, :2] + 0.5) / _PIXELS_PER_CELL - 0.5
        return Contours(points, np.arange(len(kept), dtype=np.int32).repeat([len(each) for each in kept]))


def boundary_strength(image: Rgb) -> Plane:
    """From 0 to 1: the colour gradient at two scales, against that of the surroundings, so texture fades."""
    lab = weighted_lab(image)
    strength = colour_gradient(blur(lab, 0.6))[0] + 2 * colour_gradient(blur(lab, 1.4))[0]
    return strength / (strength + 1.5 * blur(strength, 5) + 4)


def cut_embedding(affinities: NDArray[np.float32], count: int) -> NDArray[np.float32]:
    """The relaxed normalised cut: the leading eigenvectors of D^-1/2 W D^-1/2, with rows of unit length."""
    scale = affinities.sum(axis=1) ** -0.5
    leading = (len(scale) - count, len(scale) - 1)
    _, vectors = eigh(scale[:, None] * affinities * scale, subset_by_index=leading, check_finite=False)
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)


def discretise(embedding: NDArray[np.float32]) -> Labels:
    """The partition nearest to some rotation of the embedding (Yu and Shi, ICCV 2003)."""
    count = embedding.shape[1]
    axes, overlap = [embedding[len(embedding) // 2]], np.zeros(len(embedding))
    for _ in range(count - 1):
        overlap += np.abs(embedding @ axes[-1])
        axes.append(embedding[overlap.argmin()])
    rotation = np.transpose(axes)
    for _ in range(_ROTATION_ROUNDS):
        members = np.eye(count, dtype=np.float32)[(embedding @ rotation).argmax(axis=1)]
        left, _, right = np.linalg.svd(embedding.T @ members)
        rotation = left @ right
    return (embedding @ rotation).argmax(axis=1).astype(np.int32)


def _watershed(image: Rgb, boundaries: Plane) -> Labels:
    """Floods from the calmest pixel in the middle of each square of a lattice."""
    step = _SIZE // _SEEDS_PER_SIDE
    squares = boundaries.reshape(_SEEDS_PER_SIDE, step, _SEEDS_PER_SIDE, step).transpose(0, 2, 1, 3)
    calmest = squares[..., 1:-1, 1:-1].reshape(*squares.shape[:2], -1).argmin(axis=-1)
    rows, columns = step * np.indices(calmest.shape) + np.divmod(calmest, step - 2) + 1
    markers = np.zeros((_SIZE, _SIZE), np.int32)
    markers[rows, columns] = 1 + np.arange(calmest.size).reshape(calmest.shape)
    basins = cv2.watershed(image, markers).astype(np.float32)
    # OpenCV leaves the ridges and the frame unlabelled.
    while (ridges := basins <= 0).any():
        basins[ridges] = cv2.dilate(basins, None)[ridges]
    return basins.astype(np.int32) - 1
