"""People as two half bodies, so that one model serves both arms.

A *half* is the nose, a shoulder, its elbow and its wrist, in widths of a torso box from the midpoint of
that box's top edge. Side 0 is the subject's left; side 1 is their right, mirrored to look like a left.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from slempose.io.images import Rgb
from slempose.pose.boxes import torso_boxes
from slempose.pose.calibration import TOLERANCE
from slempose.pose.crop import Crop, resample
from slempose.pose.examples import Example
from slempose.pose.skeleton import UPPER_BODY
from slempose.pose.training.subjects import Split, fully_labelled, fully_labelled_split

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]

SIDES = ("left", "right")
JOINTS_OF_SIDES = np.array([[0, 1, 2, 3], [0, 4, 5, 6]])
MIRROR = np.array([[[1, 1]], [[-1, 1]]])
_PEOPLE_PER_CLUSTER = 2
_BOX_PIXELS = 52
_REACH = np.array([[-3.4, -2.6], [3.4, 4.2]])


def labelled_points(example: Example) -> Floats:
    """The (7, 2) joints. Without a nose, the face or the middle of the head stick stands in for it."""
    points = example.points(UPPER_BODY.names)
    for stand_in in (example.points(["face"])[0], example.segments(["head"])[0].mean(axis=0)):
        if np.isnan(points[0]).any():
            points[0] = stand_in
    return points


def with_all_joints(examples: Sequence[Example]) -> list[Example]:
    return fully_labelled(examples, _missing_joints)


def enough_to_cluster(
    training: Sequence[Example], validation: Sequence[Example], count: int, kind: str
) -> Split:
    """Those with all joints, if they can fill `count` clusters of a `kind`, such as "modes"."""
    purpose, remedy = f"training {count} {kind}", f"ask for fewer {kind}"
    return fully_labelled_split(
        training, validation, _missing_joints, purpose, least=count * _PEOPLE_PER_CLUSTER, remedy=remedy
    )


def _missing_joints(example: Example) -> list[str]:
    points = zip(UPPER_BODY.names, labelled_points(example), strict=True)
    return [name for name, point in points if np.isnan(point).any()]


def validation_figures(errors: Floats) -> str:
    """For the training log, from errors (people, 7) in subject sizes, NaN where unlabelled."""
    arms = errors[:, JOINTS_OF_SIDES[:, 2:]]
    elbows, wrists = 100 * (arms <= TOLERANCE).sum(axis=(0, 1)) / (arms >= 0).sum(axis=(0, 1)).clip(1)
    return f"validation elbows {elbows:.1f}%, wrists {wrists:.1f}%"


def in_box(points: Floats, box: Floats) -> Floats:
    """From pixels to widths of the box."""
    return (points - ((box[0] + box[2]) / 2, box[1])) / (box[2] - box[0])


def in_image(points: Floats, box: Floats) -> Floats:
    return points * (box[2] - box[0]) + ((box[0] + box[2]) / 2, box[1])


def to_halves(points: Floats, box: Floats) -> Floats:
    """From (7, 2) joints in pixels to (2, 4, 2) halves."""
    return in_box(points, box)[JOINTS_OF_SIDES] * MIRROR


def from_halves(halves: Floats, box: Floats) -> Floats:
    return in_image(by_joint(halves * MIRROR), box)


def by_joint(values: Floats) -> Floats:
    """From (2, 4, ...) to (7, ...), with the mean of the two sides for the nose."""
    return np.concatenate([values[:, :1].mean(axis=0), values[0, 1:], values[1, 1:]])


def box_at(neck: Floats, width: float) -> Floats:
    """The torso box that hangs from a point."""
    return torso_boxes(neck[0], neck[1], width)


def moved(box: Floats, step: Floats) -> Floats:
    """The box after a step (x, y, log scale), with x and y in its own widths."""
    return box_at(in_image(step[:2], box), (box[2] - box[0]) * np.exp(step[2]))


def step_between(box: Floats, target: Floats) -> Floats:
    """The inverse of `moved`."""
    shift = in_box(in_image(np.zeros(2), target), box)
    return np.append(shift, np.log((target[2] - target[0]) / (box[2] - box[0])))


def cut_out(image: Rgb, box: Floats) -> tuple[Crop, Floats]:
    """The part of the picture that a person's arms can reach, and their box in it.

    All come out at one scale: small enough to keep a training set in memory, and cheap to warp.
    """
    step = (box[2] - box[0]) / _BOX_PIXELS
    low, high = np.clip(in_image(_REACH, box), -0.5, np.array(image.shape[1::-1]) - 0.5)
    width, height = np.maximum((high - low) // step, 1).astype(int).tolist()
    crop = resample(image, np.column_stack([step * np.eye(2), low + step / 2]), (width, height))
    return crop, crop.from_image(box.reshape(2, 2)).ravel()
