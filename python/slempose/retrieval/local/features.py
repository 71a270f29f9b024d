"""SIFT key points (Lowe, IJCV 2004), described by RootSIFT (Arandjelović and Zisserman, CVPR 2012)."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.io.images import Rgb

Floats = NDArray[np.float32]

LENGTH = 128
AREA = 120_000
"""Features are found in the picture scaled to this many pixels. Their positions are in those pixels."""
LONGEST_SIDE = 2000
_MOST_ENLARGEMENT = 2
_CONTRAST = 0.01
_PYRAMID_BYTES = 30 << 20

MIRRORED = np.arange(LENGTH).reshape(4, 4, 8)[::-1, :, -np.arange(8) % 8].ravel()
"""The order that turns a descriptor into that of the same point in the mirror image."""


@dataclass(frozen=True)
class Features:
    """One picture's features, the strongest first."""

    size: tuple[int, int]
    """The picture's own width and height."""
    points: Floats
    """(features, 4): x, y, diameter, and the angle in radians from the x axis towards the y axis."""
    descriptors: Floats


def scaled_size(size: tuple[int, int]) -> tuple[int, int]:
    """The width and height at which a picture's features are found."""
    width, height = size
    scale = min(math.sqrt(AREA / max(1, width * height)), LONGEST_SIDE / max(1, *size), _MOST_ENLARGEMENT)
    return max(1, round(width * scale)), max(1, round(height * scale))


def find_features(image: Rgb, count: int) -> Features:
    """At most `count` features. A picture without texture has none."""
    size = image.shape[1], image.shape[0]
    scaled = scaled_size(size)
    how = cv2.INTER_AREA if scaled[0] < size[0] else cv2.INTER_CUBIC
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), scaled, interpolation=how)
    # Once glibc has freed a block this large, it keeps such memory. Otherwise each picture's pyramid would be
    # new pages, which take a fifth of the time.
    np.empty(_PYRAMID_BYTES, np.uint8)
    sift = cv2.SIFT.create(count, contrastThreshold=_CONTRAST, enable_precise_upscale=True)
    found, histograms = sift.detectAndCompute(grey, None)
    if not found:
        return Features(size, np.empty((0, 4), np.float32), np.empty((0, LENGTH), np.float32))
    table = np.array([(*each.pt, each.size, each.angle, -each.response) for each in found], np.float32)
    # OpenCV's order depends on its threads, and it keeps more than `count` if they tie.
    order = np.lexsort(table.T)[:count]
    points = table[order, :4] * np.array([1, 1, 1, math.pi / 180], np.float32)
    points[:, :2] += 0.5
    histograms = histograms[order]
    return Features(size, points, np.sqrt(histograms / np.maximum(histograms.sum(axis=1, keepdims=True), 1)))
