"""Colour models of one picture: what its subject's skin and clothes look like, and its palette."""

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.io.images import Rgb
from slempose.learning.boosting import BoostedTrees, balanced_weights
from slempose.pose.limbs.grid import SIDE

_ROUNDS = 10

_Y, _X = np.indices((SIDE, SIDE)).reshape(2, -1)
_FROM_MIDDLE = np.abs(_X - (SIDE - 1) / 2)
# Where the face and the chest usually are on the grid, and where no part of the subject usually is.
_FACE = np.flatnonzero((_FROM_MIDDLE < 3) & (_Y >= 13) & (_Y <= 20))
_CHEST = np.flatnonzero((_FROM_MIDDLE < 9) & (_Y >= 30) & (_Y <= 45))
_BACKGROUND = np.flatnonzero((np.interp(_Y, [3, 5, 20, 40], [0, 9, 10, 25]) < _FROM_MIDDLE) & (_Y < 64))[::3]


def skin_and_clothing(cells: Rgb) -> NDArray[np.float32]:
    """(80, 80, 2): the chances that each cell is coloured like the face, and like the chest."""
    codes = (cv2.COLOR_RGB2Lab, cv2.COLOR_RGB2HSV_FULL, cv2.COLOR_RGB2YCrCb)
    colours = np.dstack([cells, *(cv2.cvtColor(cells, code) for code in codes)]).reshape(SIDE * SIDE, -1)
    # Hue wraps around at red, in the midst of the skin tones; move the seam to cyan.
    colours[:, 6] += 128
    margins = []
    for subject in (_FACE, _CHEST):
        positive = np.arange(len(subject) + len(_BACKGROUND)) < len(subject)
        trees = BoostedTrees.fit(
            colours[np.r_[subject, _BACKGROUND]],
            positive,
            weights=balanced_weights(positive),
            rounds=_ROUNDS,
            depth=2,
            learning_rate=0.5,
        )
        margins.append(trees.margins(colours))
    return (1 + np.tanh(np.stack(margins, axis=-1) / 2)).reshape(SIDE, SIDE, 2) / 2


def palette(colours: NDArray[np.uint8], size: int) -> NDArray[np.float32]:
    """At most `size` colours, by splitting the set of greatest variance along its main axis."""

    def measured(members: NDArray[np.float64]) -> tuple[float, NDArray[np.float64], NDArray[np.bool_]]:
        centred = members - members.mean(axis=0)
        scatter, axes = np.linalg.eigh(centred.T @ centred)
        return scatter[-1], members, centred @ axes[:, -1] > 0

    sets = [measured(colours.reshape(-1, 3).astype(float))]
    while len(sets) < size and sets[-1][0] > 0.5:  # Below that, every set is down to one colour.
        _, members, side = sets.pop()
        sets = sorted([*sets, measured(members[side]), measured(members[~side])], key=lambda each: each[0])
    return np.array([members.mean(axis=0) for _, members, _ in sets], np.float32)


def nearest_colours(colours: NDArray[np.uint8], centres: NDArray[np.float32]) -> NDArray[np.uint8]:
    closeness = colours.reshape(-1, 3).astype(np.float32) @ centres.T - (centres**2).sum(axis=1) / 2
    return closeness.argmax(axis=1).astype(np.uint8).reshape(colours.shape[:-1])
