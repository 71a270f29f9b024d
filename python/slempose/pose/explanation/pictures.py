"""A method's workings, drawn over its subject."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.io.images import Rgb
from slempose.pose.crop import Crop, Placement, Points, resample
from slempose.pose.examples import Example
from slempose.pose.explanation.sheets import RAMP, WHITE, Colour, Key, coloured, sheet_of
from slempose.pose.explanation.workings import Maps, ModeChoice
from slempose.pose.limbs.survivors import CascadeLevel
from slempose.pose.poses import Poses

_POSE_SIDE, _MAP_SIDE, _LEVEL_SIDE = 480, 240, 176
_MOST_COLUMNS = 7
_OPACITY = 0.72
_CHOSEN, _LOST, _SEARCHED, _RULED_OUT = (255, 140, 0), (255, 40, 90), (86, 180, 233), (90, 90, 90)


@dataclass(frozen=True, eq=False)
class Backdrop:
    image: Rgb
    pose: Poses
    truth: Example | None

    def crop(self, points: Points, side: int, margin: float = 1.0) -> Crop:
        """The square around the points that are not NaN."""
        low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
        step = margin * max((high - low).max(), 1) / side
        corner = (low + high) / 2 - step * (side - 1) / 2
        return resample(self.image, np.column_stack([step * np.eye(2), corner]), (side, side))

    def subject(self, side: int) -> Crop:
        points = [self.pose.keypoints, self.pose.limbs, self.pose.boxes]
        return self.crop(np.concatenate([each.reshape(-1, 2) for each in points]), side, 1.5)

    def chosen(self, part: str) -> Points:
        """The predicted stick (2, 2) or joint (1, 2) of that name, if there is one."""
        if part in self.pose.names:
            return self.pose.keypoints[:, self.pose.names.index(part)]
        if part in self.pose.limb_names:
            return self.pose.limbs[0, self.pose.limb_names.index(part)]
        return np.full((1, 2), np.nan)

    def labelled(self, part: str) -> Points:
        """As `chosen`, of the truth."""
        if self.truth is None:
            return np.full((1, 2), np.nan)
        return self.truth.points([part]) if part in self.pose.names else self.truth.segments([part])[0]

    def key(self) -> Key:
        return [([_CHOSEN], "the prediction"), *[([WHITE], "the true pose")] * (self.truth is not None)]


def draw_pose(scene: Backdrop) -> Rgb:
    crop = scene.subject(_POSE_SIDE)
    if scene.truth is not None:
        for ends in (*map(scene.truth.points, scene.pose.links), *map(scene.labelled, scene.pose.limb_names)):
            _mark(crop.image, crop, ends, WHITE)
    for part in (*scene.pose.limb_names, *scene.pose.names):
        _mark(crop.image, crop, scene.chosen(part), _CHOSEN)
    return sheet_of([crop.image], [f"score {scene.pose.scores[0]:.2f}"], 1, scene.key())


def draw_maps(scene: Backdrop, maps: Maps, placements: Mapping[str, Placement], meaning: str) -> Rgb:
    """A tile for each part, with the best of its types in each cell."""
    corners = [_corners(placements[part], values.shape[1:]) for part, values in maps.items()]
    crop = scene.crop(np.concatenate(corners), _MAP_SIDE)
    tiles, captions = [], []
    for part, values in maps.items():
        best = values.max(axis=0)
        live = best[best > -np.inf]
        low, high = np.quantile(live, [0.25, 1]) if live.size else (0, 0)
        shares = np.where(best > -np.inf, 1 - (high - best) / max(high - low, 1e-6), np.nan)
        tiles.append(_overlay(crop, shares, placements[part]))
        _mark(tiles[-1], crop, scene.labelled(part), WHITE)
        _mark(tiles[-1], crop, scene.chosen(part), _CHOSEN)
        captions.append(f"{part}\n{low:.2f} to {high:.2f}")
    key = [
        ([], f"{meaning} at each place. A limb's place is its inner end, at its best angle."),
        (RAMP.tolist(), "from the lower quartile to the best, as given above each tile"),
        ([_RULED_OUT], "not coloured: ruled out, or not searched"),
    ]
    rows = max(2, math.ceil(len(tiles) / _MOST_COLUMNS))
    return sheet_of(tiles, captions, math.ceil(len(tiles) / rows), [*key, *scene.key()])


def draw_levels(scene: Backdrop, levels: Sequence[CascadeLevel]) -> Rgb:
    """A row for each level and a column for each limb, coloured where states survive."""
    crop = scene.crop(_corners(levels[0].placement, levels[0].grid[1:]), _LEVEL_SIDE)
    tiles, captions = [], []
    for level in levels:
        angles, rows, columns = level.grid
        for limb, states in level.states.items():
            counts = np.zeros((rows, columns))
            np.add.at(counts, (states[:, 1], states[:, 2]), 1)
            tiles.append(_overlay(crop, np.where(counts, counts / angles, np.nan), level.placement))
            verdict, true = "", scene.labelled(limb)
            if np.isfinite(true).all():
                kept = level.keeps(limb, true)
                _mark(tiles[-1], crop, true, WHITE if kept else _LOST)
                verdict = ", truth kept" if kept else ", truth lost"
            _mark(tiles[-1], crop, level.limbs[limb][level.margins[limb].argmax()], _CHOSEN)
            captions.append(
                f"{limb}\n{columns} x {rows} x {angles}: {100 * level.removed[limb]:.2f}% out\n"
                f"{len(states)} left{verdict}"
            )
    key: Key = [
        ([], "Each row is a level: its grid, the share of all states removed so far, and the number left."),
        (RAMP.tolist(), "where the limb may still start: at one of its angles, up to all of them"),
        ([_RULED_OUT], "not coloured: removed at every angle"),
        ([_CHOSEN], "the level's best state"),
    ]
    if scene.truth is not None:
        key = [*key, ([WHITE], "the true limb, whose state survives"), ([_LOST], "the true limb, removed")]
    return sheet_of(tiles, captions, len(levels[0].states), key)


def draw_choices(scene: Backdrop, choices: Mapping[str, ModeChoice]) -> Rgb:
    """For each side, the winning mode's layout, and a bar for every mode."""
    crop = scene.subject(_POSE_SIDE * 2 // 3)
    tiles, captions = [], []
    for side, choice in choices.items():
        layout = crop.image.copy()
        if scene.truth is not None:
            arm = scene.truth.points([f"{side}_{joint}" for joint in ("shoulder", "elbow", "wrist")])
            _mark(layout, crop, arm, WHITE)
        _mark(layout, crop, choice.points, _CHOSEN)
        tiles += [layout, _bars(choice, layout.shape[0])]
        captions += [
            f"{side} arm: mode {choice.mode + 1} of {len(choice.chances)}",
            f"the mode filter's chances, up to {100 * choice.chances.max():.0f}%",
        ]
    key = [
        ([_CHOSEN], "the winning mode, and its layout from nose to wrist"),
        ([_SEARCHED], "other modes that were scored; the bars start with mode 1"),
        ([_RULED_OUT], "modes that the filter ruled out"),
    ]
    return sheet_of(tiles, captions, 2, [*key, *scene.key()[1:]])


def _corners(placement: Placement, shape: Sequence[int]) -> Points:
    return placement.to_image(np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * shape[::-1] - 0.5)


def _overlay(crop: Crop, shares: NDArray[np.floating], placement: Placement) -> Rgb:
    """The crop in grey, coloured by the shares (rows, columns) that are not NaN."""
    pixels = np.indices(crop.image.shape[:2]).T
    cells = np.rint(placement.from_image(crop.to_image(pixels))).astype(int)
    x, y = np.moveaxis(cells.clip(-1, shares.shape[::-1]) + 1, -1, 0)
    shown = np.pad(shares, 1, constant_values=np.nan)[y, x]
    grey = np.sqrt(255 * crop.image.mean(axis=2, keepdims=True))  # The root lifts dark scenes.
    blend = _OPACITY * coloured(np.nan_to_num(shown)) + (1 - _OPACITY) * grey
    return np.ascontiguousarray(np.where(np.isnan(shown)[..., None], 0.6 * grey, blend), np.uint8)


def _mark(tile: Rgb, crop: Crop, points: Points, colour: Colour) -> None:
    """A line through the points, with a ring on the first; nothing if any is unknown."""
    if np.isfinite(points).all():
        pixels = np.rint(crop.from_image(points)).clip(-1e4, 1e4).astype(np.int32)
        cv2.polylines(tile, [pixels], False, colour, 1 + len(tile) // 300, cv2.LINE_AA)
        cv2.circle(tile, pixels[0].tolist(), 4, colour, 1, cv2.LINE_AA)


def _bars(choice: ModeChoice, side: int) -> Rgb:
    tile = np.zeros((side, side, 3), np.uint8)
    edges = np.linspace(8, side - 8, len(choice.chances) + 1).astype(int)
    heights = 3 + ((side - 16) * choice.chances / choice.chances.max()).astype(int)
    for mode, (left, right, height) in enumerate(zip(edges, edges[1:], heights, strict=False)):
        colour = (
            _CHOSEN if mode == choice.mode else _SEARCHED if choice.scores[mode] > -np.inf else _RULED_OUT
        )
        tile[side - height :, left : max(right - 1, left + 1)] = colour
    return tile
