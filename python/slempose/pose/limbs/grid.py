"""The 80 x 80 x 24 states of a limb.

Grid coordinates are (x, y) in cells, whole numbers at cell centres. A state is (angle, row, column) of the
limb's *anchor*, its proximal end. At angle k the limb points along `ALONG[k]`: 0 is down, 6 is image-left,
12 is up. Parts are in the order of `skeleton.STICKS`; "left" is the subject's, at larger x.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError
from slempose.pose.crop import Crop, Framing
from slempose.pose.examples import Example
from slempose.pose.skeleton import STICKS

Array = NDArray[np.float64]

SIDE = 80
ANGLES = 24
ANGLE_STEP = 2 * np.pi / ANGLES
FRAMING = Framing(half_width=2.1, above=1.4, below=2.8)
"""Square, so that cells are; a torso box is 19 cells wide."""
CELLS_PER_TORSO_WIDTH = SIDE / (2 * FRAMING.half_width)

TORSO, HEAD, LEFT_UPPER_ARM, RIGHT_UPPER_ARM, LEFT_FOREARM, RIGHT_FOREARM = range(6)
PARENTS = (-1, TORSO, TORSO, TORSO, LEFT_UPPER_ARM, RIGHT_UPPER_ARM)
MIRROR_PARTS = [TORSO, HEAD, RIGHT_UPPER_ARM, LEFT_UPPER_ARM, RIGHT_FOREARM, LEFT_FOREARM]
JOINT_PARTS = [HEAD, LEFT_UPPER_ARM, *[LEFT_FOREARM] * 2, RIGHT_UPPER_ARM, *[RIGHT_FOREARM] * 2]
"""The part whose state places each joint of `skeleton.UPPER_BODY`."""


def along(radians: Array | float) -> Array:
    return np.stack([-np.sin(radians), np.cos(radians)], axis=-1)


def across(radians: Array | float) -> Array:
    """The limb's other axis: image-right for a limb that points down."""
    return np.stack([np.cos(radians), np.sin(radians)], axis=-1)


ALONG = along(ANGLE_STEP * np.arange(ANGLES, dtype=float))
ACROSS = across(ANGLE_STEP * np.arange(ANGLES, dtype=float))


def grid_frame(box: Array) -> Crop:
    """Carries points between the picture and the grid of a torso box; it holds no pixels."""
    return Crop(np.empty((0, 0, 3), np.uint8), FRAMING.placement(box, (SIDE, SIDE)))


def labelled_sticks(examples: Sequence[Example]) -> Array:
    """(examples, 6, 2, 2) in grid coordinates. Every stick must be labelled."""
    sticks = np.array([grid_frame(each.box).from_image(each.segments(STICKS)) for each in examples])
    for example, part in np.argwhere(np.isnan(sticks).any(axis=(2, 3)))[:1]:
        raise InputError(
            f"{examples[example].image} has no label for the {STICKS[part].replace('_', ' ')}: "
            "limb models need the nose or eyes, both arms and the hips of every subject"
        )
    return sticks


def mirrored_points(points: Array) -> Array:
    return points * (-1, 1) + (SIDE - 1, 0)


def mirrored(sticks: Array) -> Array:
    """The sticks (..., 6, 2, 2) of the mirrored picture."""
    return mirrored_points(sticks[..., MIRROR_PARTS, :, :])


def directions(sticks: Array) -> Array:
    """Each stick's angle in radians."""
    dx, dy = np.moveaxis(sticks[..., 1, :] - sticks[..., 0, :], -1, 0)
    return np.arctan2(-dx, dy)


def stick_lengths(sticks: Array) -> Array:
    return np.linalg.norm(sticks[..., 1, :] - sticks[..., 0, :], axis=-1)


def end_gaps(sticks: Array, truth: Array, length: float) -> Array:
    """How far each stick's worse end is from the true one's, at one length, since a window has none."""

    def at_length(each: Array) -> Array:
        anchors = each[..., 0, :]
        return np.stack([anchors, anchors + length * along(directions(each))], axis=-2)

    return np.linalg.norm(at_length(sticks) - at_length(truth), axis=-1).max(axis=-1)


def nearest_states(sticks: Array) -> NDArray[np.int64]:
    """(..., 3): angle, row and column."""
    x, y = np.moveaxis(np.rint(sticks[..., 0, :]).clip(0, SIDE - 1), -1, 0)
    return np.stack([np.rint(directions(sticks) / ANGLE_STEP) % ANGLES, y, x], axis=-1).astype(np.int64)


def to_sticks(states: NDArray[np.integer], lengths: Array | float) -> Array:
    """(..., 2, 2) from states (..., 3) and their lengths in cells."""
    anchors = states[..., [2, 1]].astype(float)
    return np.stack([anchors, anchors + np.asarray(lengths)[..., None] * ALONG[states[..., 0]]], axis=-2)


def to_joints(sticks: Array) -> Array:
    """The joints of `skeleton.UPPER_BODY` (7, 2) from six sticks. The elbow is the forearm's anchor."""
    arms = [
        [sticks[upper, 0], *sticks[fore]]
        for upper, fore in ((LEFT_UPPER_ARM, LEFT_FOREARM), (RIGHT_UPPER_ARM, RIGHT_FOREARM))
    ]
    nose = 0.6 * sticks[HEAD, 0] + 0.4 * sticks[HEAD, 1]
    return np.array([nose, *arms[0], *arms[1]])
