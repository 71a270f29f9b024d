"""A picture of what each mode has learnt."""

import cv2
import numpy as np

from slempose.io.images import Rgb
from slempose.pose.arms.gist import HARMONIC_BASIS, HARMONICS
from slempose.pose.arms.halves import Singles
from slempose.pose.explanation.sheets import sheet_of
from slempose.pose.methods.llps.chains import PARTS, SIDE, Chains
from slempose.pose.methods.llps.cues import CUES
from slempose.pose.methods.llps.features import GRID

_CELL = 9
_COLUMNS = 8
_RULE_GREY = 70
_FIRST_COL = GRID.half_cols - 7
_SKIN = [HARMONICS + CUES.index(cue) for cue in ("skin", "face colour")]
_EDGE_COLOUR, _SKIN_COLOUR, _POSE_COLOUR = (255, 255, 255), (200, 90, 20), (70, 190, 255)


def draw_modes(chains: Chains) -> Rgb:
    """White strokes are the edges that the fine filters reward, and orange is where they reward skin."""
    fine = chains.filters[:, : len(PARTS)]
    # An edge fills its unsigned bin and one of two signed bins, so the signed weights cancel on average.
    edges, skin = (
        _brightness(fine[..., :HARMONICS] @ HARMONIC_BASIS[18:27].T),
        _brightness(fine[..., _SKIN].sum(-1)),
    )
    tiles = [_draw_mode(*mode) for mode in zip(edges, skin, chains.rest[:, :, 0], strict=True)]
    return sheet_of(tiles, [str(number + 1) for number in range(len(tiles))], _COLUMNS)


def _brightness(weights: Singles) -> Singles:
    return (weights / max(float(np.quantile(weights, 0.995)), 1e-9)).clip(0, 1)


def _strokes() -> Singles:
    """(9, cell, cell): for each gradient direction, the edge that runs across it."""
    y, x = np.indices((_CELL, _CELL)) - _CELL // 2
    angles = np.arange(9)[:, None, None] * np.pi / 9
    return (1 - abs(x * np.cos(angles) + y * np.sin(angles))).clip(0).astype(np.float32)


def _draw_mode(edges: Singles, skin: Singles, places: Singles) -> Rgb:
    rows, cols = GRID.shape
    canvas = np.zeros(((rows + SIDE) * _CELL, (cols + SIDE) * _CELL, 3))
    corners = np.rint(places.clip(0, (cols - 1, rows - 1)) * _CELL).astype(np.int32)
    for part_edges, part_skin, (x, y) in zip(edges, skin, corners, strict=True):
        strokes = (part_edges[..., None, None] ** 2 * _strokes()).max(axis=2).transpose(0, 2, 1, 3)
        glyphs = strokes.reshape(SIDE * _CELL, -1, 1) * _EDGE_COLOUR
        tint = np.kron(part_skin, np.ones((_CELL, _CELL)))[..., None] * _SKIN_COLOUR
        area = canvas[y : y + SIDE * _CELL, x : x + SIDE * _CELL]
        area[:] = np.maximum(area, np.maximum(glyphs, tint))
    tile = canvas.astype(np.uint8)
    joints = corners[::2] + SIDE * _CELL // 2
    cv2.polylines(tile, [joints], False, _POSE_COLOUR, 1, cv2.LINE_AA)
    for joint in joints.tolist():
        cv2.circle(tile, joint, 3, _POSE_COLOUR, -1, cv2.LINE_AA)
    tile = tile[2 * _CELL : -2 * _CELL, _FIRST_COL * _CELL : -2 * _CELL]
    tile[-1] = tile[:, -1] = _RULE_GREY
    return tile
