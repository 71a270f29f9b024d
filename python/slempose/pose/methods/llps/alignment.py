"""Moving a rough torso box onto the shoulders, by a few steps of linear regression.

This is the supervised descent of Xiong and De la Torre (CVPR 2013), on a box instead of landmarks.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.pose.arms.gist import Gist, Grid
from slempose.pose.arms.halves import Floats, moved, step_between
from slempose.pose.methods.llps.samples import AlignedCrop, LabelledCrop
from slempose.runtime import map_shown

_WIDE = Gist(Grid(cell=0.34, half_cols=5, rows_above=5, rows_below=7), channels=9)
_CLOSE = Gist(Grid(cell=0.22, half_cols=6, rows_above=6, rows_below=7), channels=11)
_GISTS = (_WIDE, _WIDE, _CLOSE)
# Added to the boxes before each step. At first it stands for other detectors, which are less exact;
# later it makes up for the earlier steps' having seen these very people.
_NOISE = ((0.15, 0.15, 0.12), (0.06, 0.06, 0.06), (0.05, 0.05, 0.05))
_LONGEST_STEP = 0.7
_COPIES = 3
_RIDGE = 60.0
_MIRROR = np.array([[1, 1, 1], [-1, 1, 1]])


@dataclass(frozen=True)
class Aligner:
    regressors: tuple[NDArray[np.float32], ...]  # each (gist length + 1, 3); the biases are last

    @classmethod
    def fit(cls, people: Sequence[LabelledCrop], random: np.random.Generator) -> "Aligner":
        seen = [person for person in people for _ in range(_COPIES)]
        boxes = [person.given_box for person in seen]
        regressors = []
        for gist, noise in zip(_GISTS, _NOISE, strict=True):
            boxes = list(map(moved, boxes, random.normal(0, noise, (len(boxes), 3))))
            views = [(gist, person.image, box) for person, box in zip(seen, boxes, strict=True)]
            gists = np.array(list(map_shown(lambda view: Gist.describe(*view), views, "aligning")))
            steps = np.array(
                [step_between(box, each.true_box) for box, each in zip(boxes, seen, strict=True)]
            )
            regressors.append(
                _ridge(gists.reshape(-1, gist.length), (steps[:, None] * _MIRROR).reshape(-1, 3))
            )
            boxes = [
                moved(box, _step(regressors[-1], sides)) for box, sides in zip(boxes, gists, strict=True)
            ]
        return cls(tuple(regressors))

    @classmethod
    def idle(cls) -> "Aligner":
        """One that leaves every box where it is."""
        return cls(tuple(np.zeros((gist.length + 1, 3), np.float32) for gist in _GISTS))

    def align(self, image: Rgb, box: Floats) -> Floats:
        for gist, regressor in zip(_GISTS, self.regressors, strict=True):
            box = moved(box, _step(regressor, gist.describe(image, box)))
        return box

    def align_all(self, crops: Sequence[LabelledCrop]) -> list[AlignedCrop]:
        boxes = map_shown(lambda each: self.align(each.image, each.given_box), crops, "aligning")
        return [AlignedCrop(*pair) for pair in zip(crops, boxes, strict=True)]

    def state(self) -> State:
        return {f"step_{i}": regressor for i, regressor in enumerate(self.regressors)}

    @classmethod
    def from_state(cls, stored: Stored) -> "Aligner":
        return cls(tuple(stored.array(f"step_{i}", (gist.length + 1, 3)) for i, gist in enumerate(_GISTS)))


def _step(regressor: NDArray[np.float32], sides: NDArray[np.float32]) -> Floats:
    return (
        ((sides @ regressor[:-1] + regressor[-1]) * _MIRROR).mean(axis=0).clip(-_LONGEST_STEP, _LONGEST_STEP)
    )


def _ridge(rows: NDArray[np.float32], targets: Floats) -> NDArray[np.float32]:
    mean = rows.mean(axis=0)
    centred = rows - mean
    gram = centred.T @ centred
    gram[np.diag_indices_from(gram)] += _RIDGE
    weights = scipy.linalg.cho_solve(scipy.linalg.cho_factor(gram), centred.T @ targets.astype(np.float32))
    return np.vstack([weights, targets.mean(axis=0) - mean @ weights]).astype(np.float32)
