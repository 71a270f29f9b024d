"""A sheet that shows each level's survivors."""

from collections.abc import Sequence

import cv2
import numpy as np

from slempose.io.images import Rgb
from slempose.pose.crop import Crop
from slempose.pose.drawing import limb_colour
from slempose.pose.explanation.sheets import sheet_of
from slempose.pose.limbs.grid import FRAMING, Array
from slempose.pose.limbs.survivors import CascadeLevel
from slempose.pose.skeleton import STICKS

_PANEL = 320
_PANELS_PER_ROW = 3
_FADING = 0.3


def draw_levels(image: Rgb, box: Array, levels: Sequence[CascadeLevel], pose: Array) -> Rgb:
    """One panel for each level, its likelier limbs brighter, and one for the pose's sticks."""
    crop = FRAMING.crop(image, box, (_PANEL, _PANEL))
    panels, captions = [], []
    for level in levels:
        sticks = [
            (float(np.exp(_FADING * margin)), name, ends)
            for name in STICKS
            for margin, ends in zip(level.margins[name], level.limbs[name], strict=True)
        ]
        angles, rows, columns = level.grid
        panels.append(_panel(crop, sticks, 1))
        captions.append(f"{columns} x {rows} x {angles}: {len(sticks)} states")
    chosen = _panel(crop, [(1, name, ends) for name, ends in zip(STICKS, pose, strict=True)], 3)
    return sheet_of([*panels, chosen], [*captions, "pose"], _PANELS_PER_ROW)


def _panel(crop: Crop, sticks: Sequence[tuple[float, str, Array]], stroke: int) -> Rgb:
    panel = crop.image // 2
    for strength, name, ends in sorted(sticks, key=lambda stick: stick[0]):
        start, end = np.rint(crop.from_image(ends)).astype(int).tolist()
        cv2.line(
            panel, start, end, [(0.35 + 0.65 * strength) * c for c in limb_colour(name)], stroke, cv2.LINE_AA
        )
    return panel
