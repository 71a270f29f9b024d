"""People as two half bodies, so that one model serves both arms.

A *half* is the nose, a shoulder, its elbow and its wrist, in widths of a torso box from the midpoint of
that box's top edge. Side 0 is the subject's left; side 1 is their right, mirrored to look like a left.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from slempose.errors import InputError, SlemposeWarning
from slempose.io.images import Rgb
from slempose.pose.boxes import torso_boxes
from slempose.pose.crop import Crop, resample
from slempose.pose.examples import Example
from slempose.pose.pictures import map_examples
from slempose.pose.skeleton import UPPER_BODY
from slempose.runtime import progress

Floats = NDArray[np.float64]
Seen = TypeVar("Seen")

JOINTS_OF_SIDES = np.array([[0, 1, 2, 3], [0, 4, 5, 6]])
MIRROR = np.array([[[1, 1]], [[-1, 1]]])
_HALVES_PER_MODE = 4
_RESTARTS, _STEPS = 8, 30
_BOX_PIXELS = 52
_REACH = np.array([[-3.4, -2.6], [3.4, 4.2]])


def labelled_points(example: Example) -> Floats:
    """The (7, 2) joints. Without a nose, the face or the middle of the head stick stands in for it."""
    points = example.points(UPPER_BODY.names)
    for stand_in in (example.points(["face"])[0], example.segments(["head"])[0].mean(axis=0)):
        if np.isnan(points[0]).any():
            points[0] = stand_in
    return points


def fully_labelled(
    examples: Sequence[Example], *, modes: int | None = None, kind: str = "modes"
) -> list[Example]:
    """The examples that have every joint. Warns of the others, and refuses too few for `modes` clusters."""
    if modes is not None and modes < 1:
        raise InputError(f"modes must be at least 1, not {modes}")
    lacking = [np.isnan(labelled_points(example)).any(axis=1) for example in examples]
    usable = [example for example, lacks in zip(examples, lacking, strict=True) if not lacks.any()]
    counts = Counter(UPPER_BODY.names[joint] for lacks in lacking for joint in np.flatnonzero(lacks))
    missing = ", ".join(f"{name} is missing in {count}" for name, count in counts.most_common())
    needed = 1 if modes is None else modes * _HALVES_PER_MODE // 2
    if len(usable) < needed:
        raise InputError(
            f"training {f'{modes} {kind} ' if modes else ''}needs at least {needed} fully labelled people, "
            f"and there are {len(usable)}{f' ({missing})' if missing else ''}: label more"
            + (f", or ask for fewer {kind}" if usable else "")
        )
    if missing:
        message = f"{len(examples) - len(usable)} of {len(examples)} people are left out: {missing}"
        warnings.warn(message, SlemposeWarning, stacklevel=2)
    return usable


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


def look_at(examples: Sequence[Example], look: Callable[[int, Rgb], Seen]) -> list[Seen]:
    """`look(position, picture)` for each example, in their order."""
    seen = dict(progress(map_examples(look, examples), "reading pictures", len(examples)))
    return [seen[row] for row in range(len(examples))]


def k_means(rows: Floats, count: int, random: np.random.Generator) -> NDArray[np.intp]:
    """Each row's cluster, from the best of a few starts. No cluster is empty, and the largest is 0."""
    best, least = np.zeros(len(rows), np.intp), np.inf
    for _ in range(_RESTARTS):
        seeds = random.choice(len(rows), count, replace=False)
        centres = rows[seeds]
        for _ in range(_STEPS):
            distances = cdist(rows, centres, "sqeuclidean")
            labels = distances.argmin(axis=1)
            if len(np.unique(labels)) < count:
                labels[seeds] = np.arange(count)
            centres = cluster_means(rows, labels)
        if (spread := distances.min(axis=1).sum()) < least:
            best, least = labels, spread
    return np.argsort(np.argsort(-np.bincount(best), kind="stable"))[best]


def cluster_means(values: Floats, labels: NDArray[np.intp]) -> Floats:
    columns = values.reshape(len(values), -1).T
    sums = np.column_stack([np.bincount(labels, column) for column in columns])
    return (sums / np.bincount(labels)[:, None]).reshape(-1, *values.shape[1:])


def memberships(rows: Floats, centres: Floats, softness: float) -> Floats:
    """(rows, centres), each row summing to 1: near centres share a row, within about `softness`."""
    distances = cdist(rows, centres, "sqeuclidean")
    weights = np.exp((distances.min(axis=1, keepdims=True) - distances) / (2 * softness**2))
    return weights / weights.sum(axis=1, keepdims=True)
