"""The cascade as users see it: each level's survivors, and a sheet that shows them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.io.images import Rgb
from slempose.pose.crop import Crop
from slempose.pose.drawing import limb_colour
from slempose.pose.limbs.grid import FRAMING, Array
from slempose.pose.skeleton import STICKS

_PANEL = 320
_PANELS_PER_ROW = 3
_FADING = 0.3


@dataclass(frozen=True, kw_only=True, eq=False)
class CascadeLevel:
    """The states that one level keeps. The mappings go by the name of the limb."""

    grid: tuple[int, ...]
    """The level's numbers of angles, rows and columns."""
    states: Mapping[str, NDArray[np.int32]]
    """(states, 3): angle, row and column."""
    limbs: Mapping[str, Array]
    """(states, 2, 2): each state as a stick of the usual length, in the picture's pixels."""
    margins: Mapping[str, NDArray[np.float32]]
    """(states,): the score of the best pose through each state, less that of the best pose."""


def draw_levels(image: Rgb, box: Array, levels: Sequence[CascadeLevel], pose: Array) -> Rgb:
    """One panel for each level, its likelier limbs brighter, and one for the pose's sticks."""
    crop = FRAMING.crop(image, box, (_PANEL, _PANEL))
    panels = []
    for level in levels:
        sticks = [
            (float(np.exp(_FADING * margin)), name, ends)
            for name in STICKS
            for margin, ends in zip(level.margins[name], level.limbs[name], strict=True)
        ]
        angles, rows, columns = level.grid
        panels.append(_panel(crop, sticks, 1, f"{columns} x {rows} x {angles}: {len(sticks)} states"))
    panels.append(_panel(crop, [(1, name, ends) for name, ends in zip(STICKS, pose, strict=True)], 3, "pose"))
    return np.vstack(
        [np.hstack(panels[i : i + _PANELS_PER_ROW]) for i in range(0, len(panels), _PANELS_PER_ROW)]
    )


def _panel(crop: Crop, sticks: Sequence[tuple[float, str, Array]], stroke: int, title: str) -> Rgb:
    panel = crop.image // 2
    for strength, name, ends in sorted(sticks, key=lambda stick: stick[0]):
        start, end = np.rint(crop.from_image(ends)).astype(int).tolist()
        cv2.line(
            panel, start, end, [(0.35 + 0.65 * strength) * c for c in limb_colour(name)], stroke, cv2.LINE_AA
        )
    cv2.putText(panel, title, (6, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255), 1, cv2.LINE_AA)
    return panel
