"""Boosted limb detectors, scored at every cell and angle without rotating the picture.

A window is a list of taps: a plane, and a place along and across the limb. Turning or mirroring the limb
only moves the taps and shifts their orientations.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from slempose.io.archive import State, Stored
from slempose.learning.boosting import WINDOW_RUN, BoostedTrees
from slempose.pose.cascade.channels import ORIENTATIONS, PLAIN_PLANES, PLANES, STEERED_GROUPS
from slempose.pose.crop import linear_weights
from slempose.pose.limbs import grid
from slempose.pose.limbs.grid import ANGLES, SIDE

States = NDArray[np.int32]
"""(states, 3): angle, row and column."""

_MARGIN = 28
"""Cells of zeros around the planes: the reach of the longest window."""
_HEIGHT = SIDE + 2 * _MARGIN
_WIDTH = _HEIGHT + WINDOW_RUN
# Per group of planes: the spacing of taps in cells, and the step between the orientations that are read.
_STEERED_SAMPLING = ((1.5, 2), (3.0, 1), (2.0, 2))
_PLAIN_SPACING = 2.0


@dataclass(frozen=True)
class TapWindow:
    """A rectangle in cells: from `start` to `end` along the limb, and `reach` to either side."""

    start: float
    end: float
    reach: float


WINDOWS = {
    "torso": TapWindow(-14, 14, 14),
    "head": TapWindow(-8, 16, 10),
    "upper_arm": TapWindow(-7, 23, 8),
    "forearm": TapWindow(-7, 18, 8),
    "hand": TapWindow(-13, 9, 7),
}
"""Arms and the hand, whose anchor is the wrist, are learnt as left ones and mirrored for the right."""
KINDS = ("torso", "head", "upper_arm", "upper_arm", "forearm", "forearm")
RIGHT_PARTS = (grid.RIGHT_UPPER_ARM, grid.RIGHT_FOREARM)
FOREARMS = (grid.LEFT_FOREARM, grid.RIGHT_FOREARM)

HAND_DISTANCES = np.array([7, 10, 13, 16, 19])
"""How many cells from the elbow a wrist is looked for."""
_HAND_REACH = int(HAND_DISTANCES.max())
# (angle, distance, 3): the state of the hand, less that of the forearm.
_HAND_STEPS = np.insert(
    np.rint((grid.ALONG[:, None, ::-1] * HAND_DISTANCES[:, None]).round(6)).astype(np.int32), 0, 0, axis=2
)


@dataclass(frozen=True)
class ScoreMap:
    """Scores (24, rows, columns) of the cells from `top` and `left` on; -inf at angles not searched."""

    scores: NDArray[np.float32]
    top: int
    left: int

    def on_grid(self) -> NDArray[np.float32]:
        """(24, 80, 80), with -inf outside the map."""
        _, height, width = self.scores.shape
        padding = (0, 0), (self.top, SIDE - self.top - height), (self.left, SIDE - self.left - width)
        return np.pad(self.scores, padding, constant_values=-np.inf)

    def at(self, states: NDArray[np.integer]) -> NDArray[np.float32]:
        """The scores of states (..., 3); a cell outside the map gets the nearest one's."""
        rows = (states[..., 1] - self.top).clip(0, self.scores.shape[1] - 1)
        return self.scores[
            states[..., 0], rows, (states[..., 2] - self.left).clip(0, self.scores.shape[2] - 1)
        ]


def pad_planes(planes: NDArray[np.uint8]) -> NDArray[np.uint8]:
    padded = np.zeros((PLANES, _HEIGHT, _WIDTH), np.uint8)
    padded[:, _MARGIN : _MARGIN + SIDE, _MARGIN : _MARGIN + SIDE] = planes
    return padded


def window_rows(padded: NDArray[np.uint8], kind: str, states: States, mirrored: bool) -> NDArray[np.uint8]:
    """(states, taps): the features of windows."""
    return padded.take(
        _tap_offsets(kind, mirrored)[states[:, 0]] + _cell_offsets(states[:, 1:2], states[:, 2:])
    )


@dataclass(frozen=True, eq=False)
class SearchArea:
    """The states that are searched for a left limb; those of a right limb are their mirror image."""

    angles: NDArray[np.int32]
    top: int
    left: int
    height: int
    width: int

    @classmethod
    def around(cls, states: NDArray[np.integer]) -> "SearchArea":
        """Covers all but the rarest of the labelled states, with some room to spare."""
        low, high = np.quantile(states[:, 1:], [0.002, 0.998], axis=0)
        (top, left), (bottom, right) = (low - 2).clip(0).astype(int), (high + 3).clip(0, SIDE).astype(int)
        common = np.flatnonzero(np.bincount(states[:, 0]) > 0.0004 * len(states))
        angles = np.unique((common[:, None] + [-1, 0, 1]) % ANGLES).astype(np.int32)
        return cls(angles, int(top), int(left), int(bottom - top), int(right - left))

    def mirrored(self) -> "SearchArea":
        return SearchArea(
            -self.angles % ANGLES, self.top, SIDE - self.left - self.width, self.height, self.width
        )


@dataclass(frozen=True, eq=False)
class Detector:
    kind: str
    area: SearchArea
    trees: BoostedTrees

    def respond(self, padded: NDArray[np.uint8], mirrored: bool = False, stride: int = 1) -> ScoreMap:
        """With a `stride` of 2, every second row and column is scored, and the rest are interpolated."""
        area = self.area.mirrored() if mirrored else self.area
        height, width = ((extent + 2 * stride - 2) // stride for extent in (area.height, area.width))
        rows, columns = np.ogrid[:height, :width:WINDOW_RUN]
        starts = _cell_offsets(area.top + stride * rows, area.left + stride * columns).ravel()
        # The kernel scores adjacent windows, so the planes are dealt into one pile for each phase.
        piles = padded.reshape(-1, stride).T
        places, phases = np.divmod(
            _tap_offsets(self.kind, mirrored)[area.angles] + int(starts[0] % stride), stride
        )
        margins = self.trees.window_margins(piles, phases * piles.shape[1] + places, starts // stride)
        margins = margins.reshape(len(places), height, -1)[..., :width]
        if stride > 1:
            margins = _interpolation(area.height, stride) @ margins @ _interpolation(area.width, stride).T
        scores = np.full((ANGLES, area.height, area.width), -np.inf, np.float32)
        scores[area.angles] = margins
        return ScoreMap(scores, area.top, area.left)

    def state(self) -> State:
        return {"region": vars(self.area), "trees": self.trees.state()}

    @classmethod
    def from_state(cls, stored: Stored, kind: str) -> "Detector":
        box = stored.section("region")
        angles = box.array("angles", (None,), np.int32, within=(0, ANGLES - 1))
        top, left, height, width = (box.value(name, int) for name in ("top", "left", "height", "width"))
        inside = 0 <= top < top + height <= SIDE and 0 <= left < left + width <= SIDE
        stored.check(inside and 0 < len(angles) <= ANGLES, f"the {kind} detector searches outside the grid")
        trees = BoostedTrees.from_state(stored.section("trees"), _tap_offsets(kind, False).shape[1])
        return cls(kind, SearchArea(angles, top, left, height, width), trees)


@dataclass(frozen=True, eq=False)
class Responses:
    """What the detectors make of one subject."""

    parts: list[ScoreMap]
    hands: dict[int, ScoreMap]
    """By the forearm's part number."""

    def hand_scores(self, part: int, states: NDArray[np.integer]) -> NDArray[np.float32]:
        """(states, lengths): the hand detector at each of HAND_DISTANCES along these forearms."""
        return self.hands[part].at(states[:, None] + _HAND_STEPS[states[:, 0]])

    def whole_parts(self) -> list[ScoreMap]:
        """The parts' maps, with each forearm's score averaged with that of its best hand."""
        maps = list(self.parts)
        for part, hand in self.hands.items():
            own = maps[part]
            height, width = own.scores.shape[1:]
            rows = np.arange(-_HAND_REACH, height + _HAND_REACH) + own.top - hand.top
            columns = np.arange(-_HAND_REACH, width + _HAND_REACH) + own.left - hand.left
            hands = hand.scores.take(rows, axis=1, mode="clip").take(columns, axis=2, mode="clip")
            best = [
                np.max([plane[y : y + height, x : x + width] for _, y, x in steps + _HAND_REACH], axis=0)
                for plane, steps in zip(hands, _HAND_STEPS, strict=True)
            ]
            maps[part] = ScoreMap((own.scores + best) / 2, own.top, own.left)
        return maps


@dataclass(frozen=True, eq=False)
class Detectors:
    by_kind: dict[str, Detector]

    def respond(self, planes: NDArray[np.uint8]) -> Responses:
        padded = pad_planes(planes)

        def respond(kind: str, part: int) -> ScoreMap:
            # Forearms and hands may be anywhere, and would take nine tenths of the time.
            return self.by_kind[kind].respond(padded, part in RIGHT_PARTS, 2 if part in FOREARMS else 1)

        parts = [respond(kind, part) for part, kind in enumerate(KINDS)]
        return Responses(parts, {part: respond("hand", part) for part in FOREARMS})

    @classmethod
    def from_state(cls, stored: Stored) -> "Detectors":
        return cls({kind: Detector.from_state(stored.section(kind), kind) for kind in WINDOWS})

    def state(self) -> State:
        return {kind: detector.state() for kind, detector in self.by_kind.items()}


def _interpolation(extent: int, stride: int) -> NDArray[np.float32]:
    """(extent, samples): linear weights on samples that are `stride` apart."""
    places = np.arange(extent, dtype=np.float32) / stride
    return linear_weights(places, np.arange(np.ceil(places[-1]) + 1, dtype=np.float32))


def _cell_offsets(rows: NDArray[np.integer], columns: NDArray[np.integer]) -> NDArray[np.integer]:
    return (rows + _MARGIN) * _WIDTH + columns + _MARGIN


@cache
def _tap_offsets(kind: str, mirrored: bool) -> NDArray[np.int32]:
    """(24, taps): where each tap lies in the padded planes, from the anchor's place in the first."""
    window, side, angles = WINDOWS[kind], -1 if mirrored else 1, np.arange(ANGLES)[:, None]

    def taps(planes: NDArray[np.integer], spacing: float) -> NDArray[np.integer]:
        spacing *= max(1, window.reach / 8)
        sideways = spacing * np.arange(-(window.reach // spacing), window.reach // spacing + 1)
        along, across = np.meshgrid(np.arange(window.start, window.end + 0.1, spacing), side * sideways)
        places = along.reshape(-1, 1) * grid.ALONG[:, None] + across.reshape(-1, 1) * grid.ACROSS[:, None]
        # Rounded twice, so that a tap on the border of two cells falls alike when mirrored.
        x, y = np.rint(places.round(6)).astype(int).transpose(2, 0, 1)
        return (planes[:, :, None] * _HEIGHT * _WIDTH + (y * _WIDTH + x)[:, None]).reshape(ANGLES, -1)

    steered = [
        taps(
            group * ORIENTATIONS + (angles + side * np.arange(0, ORIENTATIONS, step)) % ORIENTATIONS, spacing
        )
        for group, (spacing, step) in enumerate(_STEERED_SAMPLING)
    ]
    plain = taps(STEERED_GROUPS * ORIENTATIONS + np.arange(PLAIN_PLANES)[None], _PLAIN_SPACING)
    return np.hstack([*steered, plain]).astype(np.int32)
