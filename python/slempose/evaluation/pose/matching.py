"""Which of the poses found in a picture is scored against each labelled subject."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from slempose.evaluation.pose.metrics import Floats
from slempose.pose.boxes import overlaps
from slempose.pose.examples import Example
from slempose.pose.joint_names import mirror_order
from slempose.pose.skeleton import UPPER_BODY

MIN_OVERLAP = 0.3
"""A detection is of a labelled subject if their torso boxes overlap this much. FLIC's boxes are noisy."""
TORSO_JOINTS = ("left_shoulder", "right_shoulder", "left_hip", "right_hip")

# Mean distances between joints, in the subject's sizes
FITTING = 0.5
_FARTHEST = 1.0
_SAME_PERSON = 0.15


def match_by_boxes(subjects: Sequence[Example], torsos: Floats) -> list[int | None]:
    """For each subject, the position of the torso box that is taken for theirs."""
    affinity = overlaps(np.array([each.box for each in subjects]), torsos)
    return _completed([None] * len(subjects), subjects, affinity, MIN_OVERLAP)


def match_by_joints(
    subjects: Sequence[Example],
    names: Sequence[str],
    keypoints: Floats,
    scores: Floats,
    *,
    anywhere: bool = False,
) -> list[int | None]:
    """For each subject, the position of its pose among (poses, joints, 2).

    A pose fits only its nearest subject, and the score decides among those that fit. Other subjects take the
    nearest pose that is left, if it is not too far or if `anywhere` is set.
    """
    if not (len(subjects) and len(keypoints)):
        return [None] * len(subjects)
    apart = np.array([distances(subject, names, keypoints) for subject in subjects])
    fits = (apart <= FITTING) & (np.arange(len(subjects))[:, None] == apart.argmin(axis=0))
    columns = [best_of(fitting, row, scores) for fitting, row in zip(fits, apart, strict=True)]
    return _completed(columns, subjects, -apart, -np.finfo(float).max if anywhere else -_FARTHEST)


def best_of(allowed: NDArray[np.bool_], apart: Floats, scores: Floats) -> int | None:
    """The allowed pose with the highest score, and of equals the nearest."""
    return max(np.flatnonzero(allowed).tolist(), key=lambda i: (scores[i], -apart[i]), default=None)


def distances(subject: Example, names: Sequence[str], keypoints: Floats) -> Floats:
    """From a subject's joints to each pose's, with its sides either way round. A torso counts alone."""
    labels, size = subject.points(names), subject.size(UPPER_BODY.size_joints)
    torso = [name in TORSO_JOINTS and name in subject.joints for name in names]
    if size > 0 and sum(torso) >= 2:
        labels[np.logical_not(torso)] = np.nan
    else:
        size = float(np.hypot(*np.diff(subject.outline().reshape(2, 2), axis=0)[0])) / 2
    ways = keypoints, keypoints[:, mirror_order(names)]
    return np.minimum(*(mean_distances(labels, each) for each in ways)) / size


def mean_distances(labels: Floats, keypoints: Floats) -> Floats:
    """Over the joints that both have; infinite if there are none."""
    gaps = np.linalg.norm(keypoints - labels, axis=-1)
    counts = np.isfinite(gaps).sum(axis=-1)
    return np.where(counts > 0, np.nansum(gaps, axis=-1) / counts.clip(1), np.inf)


def _completed(
    columns: list[int | None], subjects: Sequence[Example], affinity: Floats, least: float
) -> list[int | None]:
    """Subjects without a column take a free one with at least that affinity, best pairs first."""
    for row, column in sorted(np.argwhere(affinity >= least).tolist(), key=lambda at: -affinity[*at]):
        # FLIC lists some people twice, with two boxes.
        rivals = (subjects[other] for other, taken in enumerate(columns) if taken == column)
        if columns[row] is None and all(_same_person(subjects[row], rival) for rival in rivals):
            columns[row] = column
    return columns


def _same_person(first: Example, second: Example) -> bool:
    names = list(first.joints)
    gap = mean_distances(first.points(names), second.points(names))
    return bool(gap <= _SAME_PERSON * first.size(UPPER_BODY.size_joints))
