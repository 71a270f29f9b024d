"""A closer look at two pictures that agree as wholes, for a changed word or digit."""

import cv2
import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.uint8]

_POINTS, _LEAST_POINTS = 200, 8
_EDGE_LEVELS, _CHANGED_LEVELS = 32, 64


def warp_back(
    image: NDArray, affine: NDArray[np.float64], shape: tuple[int, ...], border: int = cv2.BORDER_CONSTANT
) -> NDArray:
    """An array of `shape`, each of whose pixels is read from where `affine` takes it."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, affine[:2], shape[1::-1], flags=flags, borderMode=border)


def refined(one: Grey, other: Grey, between: NDArray[np.float64]) -> NDArray[np.float64]:
    """The map from `one` to `other`, corrected by following corners to a small fraction of a pixel."""
    step = 1 + max(one.shape) // 800
    corners = cv2.goodFeaturesToTrack(np.ascontiguousarray(one[::step, ::step]), _POINTS, 0.01, 8)
    if corners is None or len(corners) < _LEAST_POINTS:
        return between
    points = corners * np.float32(step)
    moved = warp_back(other, between, one.shape)
    followed, found, _ = cv2.calcOpticalFlowPyrLK(one, moved, points, points.copy(), maxLevel=2)
    if found.sum() < _LEAST_POINTS:
        return between
    correction, _ = cv2.estimateAffine2D(points[found > 0], followed[found > 0], ransacReprojThreshold=0.3)
    return between if correction is None else between @ np.vstack([correction, [0, 0, 1]])


def is_retouched(one: Grey, other: Grey, inside: NDArray[np.uint8]) -> bool:
    """Whether the two agree exactly along most edges, so that compression explains no difference."""
    differences = cv2.absdiff(one, other)
    is_edge = cv2.morphologyEx(one, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > _EDGE_LEVELS
    at_edges = differences[is_edge & (inside > 0)]
    is_exact = 2 * np.count_nonzero(at_edges <= 1) >= len(at_edges)
    return bool(is_exact and differences[inside > 0].max(initial=0) > _CHANGED_LEVELS)
