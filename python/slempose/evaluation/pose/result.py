"""Predictions held against labels: every metric, with its bootstrap interval."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from slempose.errors import InputError
from slempose.evaluation.pose import metrics
from slempose.evaluation.pose.intervals import Measured, bootstrap, plain
from slempose.evaluation.pose.metrics import Floats
from slempose.evaluation.pose.predictions import Predictions
from slempose.evaluation.pose.whole_body import WholeBody, has_legs
from slempose.pose.calibration import TOLERANCE
from slempose.pose.clips import clips_of
from slempose.pose.examples import Example, Scene, Sides
from slempose.pose.joint_names import kind_of
from slempose.pose.skeleton import UPPER_BODY

_CONFIDENCE_BINS = 10


class PoseResult:
    """One model on one list of examples. A kind such as "wrist" or "forearm" pools left and right."""

    name: str
    examples: Sequence[Example]
    names: tuple[str, ...]
    """The model's joints, which are the columns of the next three."""
    confidence: Floats
    pixel_errors: Floats
    """(examples, joints): NaN if not labelled, infinite if not predicted."""
    errors: Floats
    """The same, in percent of the torso's size."""
    joint_kinds: list[str]
    """Those that are both predicted and labelled, and so can be scored."""
    limb_kinds: list[str]
    seconds: float | None
    """CPU time per subject; None for another tool's predictions."""
    sides: Sides
    """How left and right were told apart, in labels and predictions alike."""
    whole_body: WholeBody | None
    """More figures, if the labels are of people with legs."""

    def __init__(
        self,
        predictions: Predictions,
        examples: Sequence[Example],
        *,
        scenes: Sequence[Scene] = (),
        sides: Sides = "own",
        unordered_sticks: bool = False,
    ) -> None:
        if len(predictions.keypoints) != len(examples):
            raise InputError(
                f"{predictions.name} has {len(predictions.keypoints)} poses for {len(examples)} subjects"
            )
        self.name, self.names, self.examples = predictions.name, predictions.names, examples
        self.confidence, self.seconds = predictions.confidence, predictions.seconds
        self.predictions = predictions
        truth = np.array([example.points(self.names) for example in examples])
        sizes = np.array([example.size(UPPER_BODY.size_joints) for example in examples])
        if np.isnan(sizes).all():
            sizes = np.array([example.size(None) for example in examples])  # labels without a torso
        sizes = np.where(sizes > 0, sizes, np.nan)[:, None]
        self.pixel_errors = metrics.joint_errors(predictions.keypoints, truth)
        self.errors = 100 * self.pixel_errors / sizes
        self._misses = 100 * (predictions.keypoints - truth) / sizes[..., None]
        self._clips = [rows for rows in clips_of(examples) if len(rows) > 2]
        self._units = np.arange(len(examples))
        for rows in self._clips:
            self._units[rows] = rows[0]
        self._sticks = np.array([example.segments(predictions.limb_names) for example in examples])
        self._unordered_sticks = unordered_sticks
        self.joint_kinds = _kinds(predictions.names, ~np.isnan(self.errors).all(0))
        self.limb_kinds = _kinds(predictions.limb_names, ~np.isnan(self._sticks).all((0, 2, 3)))
        if not self.joint_kinds:
            raise InputError(f"the data set labels none of the joints of {self.name}, or no torso")
        self.sides = sides
        self.whole_body = (
            WholeBody(predictions, examples, scenes, self._units) if has_legs(examples) else None
        )

    @property
    def scored(self) -> int:
        """The subjects that count towards accuracy: those with a size and a labelled joint."""
        return int((~np.isnan(self.errors)).any(axis=1).sum())

    @property
    def found(self) -> float:
        """The percentage of subjects for which there is a pose."""
        return float(100 * np.isfinite(self.predictions.keypoints).any((1, 2)).mean())

    def accuracy(self, joint: str, *, threshold: float = 100 * TOLERANCE) -> Measured:
        """The percentage within `threshold` percent of torso size; by default PCK@0.2."""
        return self._mean(100 * metrics.hits(self._of(joint, self.errors), threshold)[..., 0])

    def curve(self, joint: str) -> Floats:
        """Accuracy at 1 to 20 percent of torso size."""
        return metrics.accuracy_curve(self._of(joint, self.errors))

    def area(self, joint: str) -> Measured:
        """The area under `curve`, from 0 to 100."""
        hits = metrics.hits(self._of(joint, self.errors), metrics.SIZE_THRESHOLDS)
        return self._mean(100 * metrics.area_under(hits))

    def pixel_curve(self, joint: str) -> Floats:
        """VideoPose2's curve: accuracy at 15 to 40 pixels of its crop."""
        boxes = np.array([example.box for example in self.examples])
        errors = metrics.videopose_pixels(self._of(joint, self.pixel_errors), boxes)
        return metrics.accuracy_curve(errors, metrics.PIXEL_THRESHOLDS)

    def mean_error(self, joint: str) -> Measured:
        """In pixels, over the joints that were predicted."""
        errors = self._of(joint, self.pixel_errors)
        return self._mean(np.where(np.isinf(errors), np.nan, errors))

    @property
    def is_video(self) -> bool:
        return bool(self._clips)

    def acceleration_error(self, joint: str) -> Measured:
        """On video, how far the joint's acceleration is from the label's, in % of torso size per frame²."""
        errors = np.full(self.errors.shape, np.nan)
        for rows in self._clips:
            errors[rows[1:-1]] = np.linalg.norm(np.diff(self._misses[rows], 2, axis=0), axis=-1)
        return self._mean(self._of(joint, errors))

    def pcp(self, limb: str, variant: str) -> Measured:
        """The percentage of correct parts: "strict", "loose" or "public"."""
        correct = metrics.correct_parts(
            self.predictions.limbs, self._sticks, variant, unordered=self._unordered_sticks
        )
        return self._mean(100 * correct[:, _columns(limb, self.predictions.limb_names)])

    def reliability(self) -> list[dict[str, float]]:
        """For each tenth of the confidence range: mean "confidence", "accuracy" and number of "joints"."""
        known = np.isfinite(self.errors) & np.isfinite(self.confidence)
        confidence, right = self.confidence[known], self.errors[known] <= 100 * TOLERANCE
        bins = (confidence * _CONFIDENCE_BINS).clip(0, _CONFIDENCE_BINS - 1).astype(int)
        return [
            {
                "confidence": confidence[m].mean().item(),
                "accuracy": right[m].mean().item(),
                "joints": int(m.sum()),
            }
            for m in (bins == index for index in np.unique(bins))
        ]

    def calibration_error(self) -> float | None:
        """The mean gap between confidence and accuracy in `reliability`, in percentage points."""
        if not (bins := self.reliability()):
            return None
        gaps = [abs(entry["confidence"] - entry["accuracy"]) for entry in bins]
        return float(100 * np.average(gaps, weights=[entry["joints"] for entry in bins]))

    def to_dict(self) -> dict[str, Any]:
        """Every figure as plain values, ready for JSON."""
        joints = {
            kind: {
                "accuracy": plain(self.accuracy(kind)),
                "area": plain(self.area(kind)),
                "mean_error": plain(self.mean_error(kind)),
                "acceleration_error": plain(self.acceleration_error(kind)),
                "curve": self.curve(kind).round(3).tolist(),
                "pixel_curve": self.pixel_curve(kind).round(3).tolist(),
            }
            for kind in self.joint_kinds
        }
        pcp = {
            kind: {variant: plain(self.pcp(kind, variant)) for variant in metrics.PCP_VARIANTS}
            for kind in self.limb_kinds
        }
        return {
            "model": self.name,
            "subjects": len(self.examples),
            "scored": self.scored,
            "found": self.found,
            "seconds_per_subject": self.seconds,
            "joints": joints,
            "pcp": pcp,
            "reliability": self.reliability(),
            "calibration_error": self.calibration_error(),
            "sides": self.sides,
            "whole_body": self.whole_body and self.whole_body.to_dict(),
        }

    def _mean(self, values: Floats) -> Measured:
        return bootstrap(values, self._units)

    def _of(self, joint: str, errors: Floats) -> Floats:
        return errors[:, _columns(joint, self.names)]


def _kinds(names: Sequence[str], labelled: Any) -> list[str]:
    return list(dict.fromkeys(kind_of(name) for name, known in zip(names, labelled, strict=True) if known))


def _columns(kind: str, names: Sequence[str]) -> list[int]:
    columns = [column for column, name in enumerate(names) if kind in (name, kind_of(name))]
    if not columns:
        raise InputError(f"there is no {kind!r} among {', '.join(names)}")
    return columns
