"""The figures by which whole-body models are compared: limb accuracy, swapped sides, false alarms and AP."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.datasets.pose.records import picture_key
from slempose.errors import InputError, MissingExtraError, SlemposeWarning
from slempose.evaluation.pose import metrics
from slempose.evaluation.pose.average_precision import average_precision
from slempose.evaluation.pose.intervals import Measured, bootstrap, plain
from slempose.evaluation.pose.matching import FITTING, TORSO_JOINTS, best_of, mean_distances
from slempose.evaluation.pose.metrics import Floats
from slempose.evaluation.pose.predictions import Found, Predictions, rows_by_picture
from slempose.pose.calibration import TOLERANCE
from slempose.pose.examples import Example, Scene
from slempose.pose.joint_names import mirror_order

LIMB_KINDS = ("shoulder", "hip", "elbow", "wrist", "knee", "ankle")
_JOINTS = tuple(f"{side}_{kind}" for kind in LIMB_KINDS for side in ("left", "right"))
_TORSO = slice(len(TORSO_JOINTS))
_LEAST_JOINTS = 10


def has_legs(examples: Sequence[Example]) -> bool:
    return any(set(example.joints) >= {*TORSO_JOINTS, "left_wrist", "left_knee"} for example in examples)


class WholeBody:
    """One model on labelled people. Those with both shoulders, both hips and ten joints in all are scored."""

    end_to_end: bool
    """False if the people's boxes were given."""
    errors: Floats
    """(examples, 12), in percent of torso size: NaN if not scored, infinite if not predicted."""
    swapped: Floats
    """For each example, 1 if its pose fits better with left and right exchanged; NaN if it was not found."""

    def __init__(
        self,
        predictions: Predictions,
        examples: Sequence[Example],
        scenes: Sequence[Scene],
        units: NDArray[np.intp],
    ) -> None:
        self._predictions, self._examples, self._scenes, self._units = predictions, examples, scenes, units
        self.end_to_end = predictions.found is not None
        truth = np.array([example.points(_JOINTS) for example in examples])
        sizes = np.linalg.norm(truth[:, [0, 1]] - truth[:, [3, 2]], axis=-1).mean(axis=1)
        sizes[(sizes == 0) | [len(example.joints) < _LEAST_JOINTS for example in examples]] = np.nan
        poses = np.array([self._pose_of(row, truth[row], sizes[row]) for row in range(len(examples))])
        self.errors = 100 * metrics.joint_errors(poses, truth) / sizes[:, None]
        ways = poses, poses[:, mirror_order(_JOINTS)]
        torso_gaps = np.minimum(*(mean_distances(truth[:, _TORSO], each[:, _TORSO]) for each in ways))
        straight, crossed = (mean_distances(truth, each) for each in ways)
        self.swapped = np.where(torso_gaps <= FITTING * sizes, crossed < straight, np.nan)

    @property
    def people(self) -> int:
        """How many are scored."""
        return int((~np.isnan(self.errors)).any(axis=1).sum())

    def limb_accuracy(self, kind: str | None = None) -> Measured:
        """The percentage of joints within 20% of torso size: of one kind, or the mean over the six."""
        if kind not in (None, *LIMB_KINDS):
            raise InputError(f"there is no {kind!r} among {', '.join(LIMB_KINDS)}")
        hits = 100 * metrics.hits(self.errors, 100 * TOLERANCE).reshape(-1, len(LIMB_KINDS), 2)
        return bootstrap(hits if kind is None else hits[:, LIMB_KINDS.index(kind)], self._units)

    def swapped_sides(self) -> Measured:
        """The percentage of the people found whose left and right are exchanged."""
        return bootstrap(100 * self.swapped[:, None], self._units)

    def false_alarms(self) -> Measured:
        """The percentage of the pictures without people in which somebody is found."""
        found = self._predictions.found
        empty = [
            picture_key(s) for s in self._scenes if s.complete and not len(s.extents) and found is not None
        ]
        alarms = np.array([bool(found and key in found and len(found[key].scores)) for key in empty], float)
        return bootstrap(100 * alarms[:, None], np.arange(len(empty)))

    def average_precision(self) -> dict[str, float]:
        """COCO's keypoint figures in percent, from pycocotools: "AP", "AP50", "AP75", "AR" and so on."""
        predictions = self._predictions
        found = predictions.found
        if found is None:
            scores = np.nan_to_num(predictions.confidence).mean(axis=1)
            pictures = rows_by_picture(self._examples).items()
            found = {key: Found(predictions.keypoints[rows], scores[rows]) for key, rows in pictures}
        return average_precision(self._examples, self._scenes, predictions.names, found)

    def average_precision_if_possible(self) -> dict[str, float] | None:
        """None unless the labels have COCO's boxes and joints. It warns if pycocotools is missing."""
        examples = self._examples
        if any(each.extent is None for each in examples) or not any(
            "nose" in each.joints for each in examples
        ):
            return None
        try:
            return self.average_precision()
        except MissingExtraError as error:
            warnings.warn(str(error), SlemposeWarning, stacklevel=2)
            return None

    def to_dict(self) -> dict[str, Any]:
        return {
            "end_to_end": self.end_to_end,
            "people": self.people,
            "limb_accuracy": plain(self.limb_accuracy()),
            "joints": {kind: plain(self.limb_accuracy(kind)) for kind in LIMB_KINDS},
            "swapped_sides": plain(self.swapped_sides()),
            "false_alarms": plain(self.false_alarms()),
            "coco": self.average_precision_if_possible(),
        }

    def _pose_of(self, row: int, truth: Floats, size: float) -> Floats:
        """The one whose shoulders and hips are nearest; of several that have them right, the best scored."""
        predictions = self._predictions
        keypoints, scores = predictions.keypoints[row : row + 1], np.ones(1)
        if predictions.found is not None:
            keypoints, scores = predictions.found.get(
                picture_key(self._examples[row]), (keypoints, scores[:0])
            )
        if not len(scores):
            return np.full_like(truth, np.nan)
        poses = metrics.joints_named(_JOINTS, predictions.names, keypoints)
        gaps = mean_distances(truth[_TORSO], poses[:, _TORSO])
        best = best_of(gaps <= TOLERANCE * size, gaps, scores)
        return poses[gaps.argmin() if best is None else best]
