"""The 80 x 80 x 24 states of a limb.

Grid coordinates are (x, y) in cells, whole numbers at cell centres. A state is (angle, row, column) of the
limb's *anchor*, its proximal end. At angle k the limb points along `ALONG[k]`: 0 is down, 6 is image-left,
12 is up. Parts are in the order of `skeleton.STICKS`; "left" is the subject's, at larger x.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from slempose.pose.crop import CropRegion, Placement
from slempose.pose.examples import Example
from slempose.pose.skeleton import STICKS
from slempose.pose.training.subjects import Split, fully_labelled_split

Array = NDArray[np.float64]

SIDE = 80
ANGLES = 24
ANGLE_STEP = 2 * np.pi / ANGLES
FRAMING = CropRegion(half_width=2.1, above=1.4, below=2.8)
"""Square, so that cells are; a torso box is 19 cells wide."""
CELLS_PER_TORSO_WIDTH = SIDE / (2 * FRAMING.half_width)

TORSO, HEAD, LEFT_UPPER_ARM, RIGHT_UPPER_ARM, LEFT_FOREARM, RIGHT_FOREARM = range(6)
PARENTS = (-1, TORSO, TORSO, TORSO, LEFT_UPPER_ARM, RIGHT_UPPER_ARM)
PARTS = len(PARENTS)
ARMS = ((LEFT_UPPER_ARM, LEFT_FOREARM), (RIGHT_UPPER_ARM, RIGHT_FOREARM))
MIRROR_PARTS = [TORSO, HEAD, RIGHT_UPPER_ARM, LEFT_UPPER_ARM, RIGHT_FOREARM, LEFT_FOREARM]
JOINT_PARTS = [HEAD, LEFT_UPPER_ARM, *[LEFT_FOREARM] * 2, RIGHT_UPPER_ARM, *[RIGHT_FOREARM] * 2]
"""The part whose state places each joint of `skeleton.UPPER_BODY`."""
_LABELS_BEHIND = {"torso": "torso (shoulders and hips)", "head": "head (nose or eyes)"}


def along(radians: Array | float) -> Array:
    return np.stack([-np.sin(radians), np.cos(radians)], axis=-1)


def across(radians: Array | float) -> Array:
    """The limb's other axis: image-right for a limb that points down."""
    return np.stack([np.cos(radians), np.sin(radians)], axis=-1)


ALONG = along(ANGLE_STEP * np.arange(ANGLES, dtype=float))
ACROSS = across(ANGLE_STEP * np.arange(ANGLES, dtype=float))


def placement(box: Array) -> Placement:
    """Carries points between the picture and the grid of a torso box."""
    return Placement(FRAMING.placement(box, (SIDE, SIDE)))


def with_all_sticks(training: Sequence[Example], validation: Sequence[Example], least: int = 1) -> Split:
    def lacks(example: Example) -> list[str]:
        sticks = zip(STICKS, example.segments(STICKS), strict=True)
        return [_LABELS_BEHIND.get(name, name) for name, ends in sticks if np.isnan(ends).any()]

    return fully_labelled_split(training, validation, lacks, least=least)


def labelled_sticks(examples: Sequence[Example]) -> Array:
    """(examples, 6, 2, 2) in grid coordinates, NaN where not labelled."""
    return np.array([placement(each.box).from_image(each.segments(STICKS)) for each in examples])


def mirrored_points(points: Array) -> Array:
    return points * (-1, 1) + (SIDE - 1, 0)


def mirrored(sticks: Array) -> Array:
    """The sticks (..., 6, 2, 2) of the mirrored picture."""
    return mirrored_points(sticks[..., MIRROR_PARTS, :, :])


def with_mirror_images(sticks: Array) -> Array:
    return np.concatenate([sticks, mirrored(sticks)])


def directions(sticks: Array) -> Array:
    """Each stick's angle in radians."""
    dx, dy = np.moveaxis(sticks[..., 1, :] - sticks[..., 0, :], -1, 0)
    return np.arctan2(-dx, dy)


def stick_lengths(sticks: Array) -> Array:
    return np.linalg.norm(sticks[..., 1, :] - sticks[..., 0, :], axis=-1)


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
    arms = [[sticks[upper, 0], *sticks[fore]] for upper, fore in ARMS]
    nose = 0.6 * sticks[HEAD, 0] + 0.4 * sticks[HEAD, 1]
    return np.array([nose, *arms[0], *arms[1]])
