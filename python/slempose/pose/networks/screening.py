"""Which of a locator's proposals are subjects, and which show the same one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from slempose.pose.networks.observations import Observation

_LEAST_PRESENCE = 0.5
_LEAST_EVIDENCE = 0.12
_SAME_PLACE = 0.07  # in sides of the window
_SAME_SUBJECT = 0.5  # the share of a pose's joints that lie on a better pose's


def is_subject(score: float, presence: float, joints: NDArray[np.float64]) -> bool:
    """The less sure the locator is, the surer the network must be: of a subject, and of half its joints."""
    surest = np.sort(joints)[len(joints) // 2 :].mean()
    return bool(presence >= _LEAST_PRESENCE and score * presence * surest >= _LEAST_EVIDENCE)


def distinct_subjects(seen: Sequence[Observation], scores: NDArray[np.float64]) -> list[int]:
    """The rows of the best pose of each subject, best first. Boxes overlap in a crowd, but joints do not."""
    weights = [each.certainty * each.visible + 1e-9 for each in seen]
    kept: list[int] = []
    for row in np.argsort(
        [-score * each.sum() for score, each in zip(scores, weights, strict=True)], kind="stable"
    ):
        shares = (np.average(_on_joints_of(seen[row], seen[other]), weights=weights[row]) for other in kept)
        if max(shares, default=0) < _SAME_SUBJECT:
            kept.append(int(row))
    return sorted(kept, key=lambda row: -scores[row])


def _on_joints_of(seen: Observation, other: Observation) -> NDArray[np.float64]:
    """For each joint, from 0 to 1. It may have been given another's name, such as its twin's."""
    distances = np.linalg.norm(seen.keypoints[:, None] - other.keypoints, axis=2).min(axis=1)
    return np.exp(-((distances / (_SAME_PLACE * min(seen.window.side, other.window.side))) ** 2))
