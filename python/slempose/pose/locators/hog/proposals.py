"""The first stage: one linear HOG template of head and shoulders, slid over an image pyramid."""

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose._core.hog import filter_responses, hog
from slempose.io.images import Rgb
from slempose.pose.boxes import Boxes, torso_boxes
from slempose.pose.crop import CropRegion

TEMPLATE_SHAPE = (10, 10, 32)
_SMALLEST_SHARE = 1 / 20
"""The narrowest torso that is searched for, as a share of the square root of the picture's area."""
_SMALLEST_PIXELS = 12
_CELL = 6
_TORSO_CELLS = 4.4
_ABOVE_CELLS = 6
_LEVELS_PER_OCTAVE = 5
_OVERHANG_CELLS = 2

# The template with the ring of cells that HOG drops.
_WINDOW = CropRegion(6 / _TORSO_CELLS, (_ABOVE_CELLS + 1) / _TORSO_CELLS, (11 - _ABOVE_CELLS) / _TORSO_CELLS)


def template_features(image: Rgb, box: Boxes) -> NDArray[np.float32]:
    """What the template meets at one torso box."""
    return hog(_WINDOW.crop(image, box, (12 * _CELL, 12 * _CELL)).image, _CELL)


def propose(image: Rgb, template: NDArray[np.float32], count: int) -> Boxes:
    """The torso boxes at the `count` highest peaks of the template's response, best first."""
    height, width = image.shape[:2]
    narrowest = max(_SMALLEST_SHARE * np.sqrt(height * width), _SMALLEST_PIXELS)
    scale = _TORSO_CELLS * _CELL / narrowest
    boxes, scores = [np.empty((0, 4))], [np.empty(0, np.float32)]
    level = image
    while min(height, width) * scale >= 7 * _CELL:
        level = _resize(level, round(width * scale), round(height * scale))
        margin = (_OVERHANG_CELLS + 1) * _CELL
        padded = cv2.copyMakeBorder(level, margin, margin, margin, margin, cv2.BORDER_CONSTANT)
        responses = filter_responses(hog(padded, _CELL), template[None])[0]
        rows, columns = np.nonzero(responses == cv2.dilate(responses, np.ones((3, 3), np.uint8)))
        x = (columns + TEMPLATE_SHAPE[1] / 2 - _OVERHANG_CELLS) * _CELL * width / level.shape[1] - 0.5
        y = (rows + _ABOVE_CELLS - _OVERHANG_CELLS) * _CELL * height / level.shape[0] - 0.5
        boxes.append(torso_boxes(x, y, _TORSO_CELLS * _CELL / scale))
        scores.append(responses[rows, columns])
        scale /= 2 ** (1 / _LEVELS_PER_OCTAVE)
    return np.concatenate(boxes)[np.argsort(-np.concatenate(scores), kind="stable")[:count]]


def _resize(image: Rgb, width: int, height: int) -> Rgb:
    aliases = image.shape[1] > 1.5 * width
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if aliases else cv2.INTER_LINEAR)
