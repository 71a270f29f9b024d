"""Finding people: the detector proposes, and a first pose corrects each box or rejects it."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from slempose.io.images import Rgb
from slempose.pose.boxes import Boxes, overlaps
from slempose.pose.locators.hog.detector import bundled_detector

Verifier = Callable[[Boxes], tuple[Boxes, float]]
"""For a torso box: a better one, and how sure the network is of a person there, from 0 to 1."""

_SLACK = 5.0  # of margin below the detector's threshold, since a second opinion follows
_MOST_DOUBTFUL = 4
SURE = 0.55
_SURE_ALONE = 0.85  # where the detector doubts: dogs and clutter often reach 0.8
_SAME_PERSON = 0.4


def find_people(image: Rgb, verify: Verifier) -> tuple[Boxes, NDArray[np.float64]]:
    """Torso boxes, best first, and a score from 0 to 1 for each."""
    detector = bundled_detector()
    proposed, margins = detector.candidates(image)
    margins = margins - detector.threshold
    count = (margins >= 0).sum() + min(((margins < 0) & (margins >= -_SLACK)).sum(), _MOST_DOUBTFUL)
    needed = np.where(margins[:count] >= 0, SURE, _SURE_ALONE)
    verdicts = [
        each for each, least in zip(map(verify, proposed[:count]), needed, strict=True) if each[1] >= least
    ]
    boxes, scores = np.empty((0, 4)), []
    for box, score in sorted(verdicts, key=lambda verdict: -verdict[1]):
        if not (overlaps(box[None], boxes) > _SAME_PERSON).any():
            boxes = np.vstack([boxes, box])
            scores.append(score)
    return boxes, np.array(scores, np.float64)
