"""Measuring a model on labelled subjects, and calibrating its confidences on them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from slempose.pose.boxes import Boxes
from slempose.pose.calibration import TOLERANCE
from slempose.pose.estimates import Estimate
from slempose.pose.examples import Example
from slempose.pose.model import PoseModel
from slempose.pose.training.subjects import extent_of, look_at


def estimate_examples(model: PoseModel, examples: Sequence[Example]) -> list[Estimate]:
    """Each subject in its labelled box."""

    def box_of(example: Example) -> Boxes:
        if model.input_kind == "subject":
            return extent_of(example, people=model.box_kind == "torso")
        return example.box

    return look_at(examples, lambda row, image: model.estimate(image, box_of(examples[row])), "validating")


def measure(
    model: PoseModel, examples: Sequence[Example], estimates: Sequence[Estimate] | None = None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Evidence (examples, joints, cues), and errors (examples, joints) in subject sizes."""
    estimates = estimates or estimate_examples(model, examples)
    sizes = np.array([example.size(model.skeleton.size_joints) or np.nan for example in examples])
    if np.isnan(sizes).all():  # as with people whose hips are not labelled
        sizes = np.array([example.size(None) for example in examples])
    misses = np.array([_misses(model, *pair) for pair in zip(examples, estimates, strict=True)])
    return np.array([each.evidence for each in estimates]), misses / sizes[:, None]


def calibrate(
    model: PoseModel, held_out: Sequence[Example], estimates: Sequence[Estimate] | None = None
) -> NDArray[np.float64]:
    """Fit the confidences on examples that the model has not learnt from; returns their errors."""
    evidence, errors = measure(model, held_out, estimates)
    model.calibration = model.fit_calibration(evidence, errors)
    return errors


def error_table(model: PoseModel, examples: Sequence[Example], estimates: Sequence[Estimate]) -> str:
    """For each joint, its errors in pixels and the share of them within the tolerance."""
    misses = np.array([_misses(model, *pair) for pair in zip(examples, estimates, strict=True)])
    width = max(map(len, model.skeleton.names))
    lines = [f"{'joint':{max(width, 5)}}  held out  mean px  median px  within {TOLERANCE:.0%} of size"]
    for name, pixels, errors in zip(
        model.skeleton.names, misses.T, measure(model, examples, estimates)[1].T, strict=True
    ):
        if (known := ~np.isnan(pixels)).any():
            right = (errors <= TOLERANCE).sum() / max(1, np.isfinite(errors).sum())
            spread = f"{pixels[known].mean():7.1f}  {np.median(pixels[known]):9.1f}"
            lines.append(f"{name:{max(width, 5)}}  {known.sum():8}  {spread}  {right:18.1%}")
    return "\n".join(lines)


def _misses(model: PoseModel, example: Example, estimate: Estimate) -> NDArray[np.float64]:
    names = model.skeleton.names
    labels = [example.own_points(names) if model.own_sides else example.points(names)]
    if model.own_sides and model.box_kind == "torso" and example.true_sides is None:
        labels.append(labels[0][model.skeleton.mirror_order])  # They may name a back's sides by their place.
    return min((np.linalg.norm(estimate.keypoints - each, axis=1) for each in labels), key=np.nansum)
