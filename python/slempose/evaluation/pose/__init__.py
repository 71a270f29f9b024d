"""Scoring pose models on a data set's test split."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from slempose.datasets.pose import as_pose_dataset
from slempose.datasets.pose.geometry import sticks_between
from slempose.datasets.pose.predicted import holds_predictions
from slempose.errors import InputError, SlemposeWarning
from slempose.evaluation.pose.other_tools import read_predictions
from slempose.evaluation.pose.predictions import Predictions, predict_examples
from slempose.evaluation.pose.result import PoseResult
from slempose.io.atomic import PathLike
from slempose.pose.examples import Example, PoseDataset
from slempose.pose.joint_names import standard_names
from slempose.pose.model import PoseModel
from slempose.pose.registry import bundled_models, load_model

Contender = PoseModel | Predictions | PathLike


def evaluate_pose(
    models: Contender | Sequence[Contender],
    dataset: PoseDataset | PathLike,
    *,
    detect: bool = False,
    smooth: int = 0,
) -> list[PoseResult]:
    """Score each model on the test split.

    Args:
        models: models, names of bundled ones, model files, or other tools' files of predictions.
        detect: give the model whole pictures, not the data set's boxes; subjects that it misses are wrong.
        smooth: on labelled video, which goes through `track`, its option of that name.
    """
    dataset = as_pose_dataset(dataset)
    if not dataset.test:
        raise InputError(f"{dataset.name} has no test examples")
    given = [models] if isinstance(models, str) or not isinstance(models, Sequence) else models
    if set(dataset.train) & set(dataset.test) and any(model not in bundled_models() for model in given):
        message = (
            f"these {dataset.name} labels have no test split, so a model trained on them scores too high"
        )
        warnings.warn(message, SlemposeWarning, stacklevel=2)
    # Everything is opened first, so that a mistyped name fails before the long part.
    opened = [_open(model, dataset) for model in given]
    results = []
    for source, model in zip(given, opened, strict=True):
        if isinstance(model, PoseModel):
            name = None if source is model else str(source)
            model = predict_examples(
                model, dataset.test, name=name, scenes=dataset.test_scenes, detect=detect, smooth=smooth
            )
        results.append(_scored(model, dataset))
    return results


def _open(model: Contender, dataset: PoseDataset) -> PoseModel | Predictions:
    if isinstance(model, PoseModel | Predictions):
        return model
    is_theirs = model not in bundled_models() and holds_predictions(Path(model))
    return read_predictions(Path(model), dataset) if is_theirs else load_model(model)


def _scored(predictions: Predictions, dataset: PoseDataset) -> PoseResult:
    """By the subjects' own sides if labels and predictions both know them, or else by the data set's rule."""
    examples, sides = dataset.test, dataset.sides
    if dataset.labelling.people:  # A model keeps the spellings of the labels that it learnt from.
        labelled = set(predictions.names) <= set(dataset.labelling.names)
        predictions = (
            predictions if labelled else replace(predictions, names=standard_names(predictions.names))
        )
    if predictions.knows_sides and all(example.true_sides for example in examples):
        examples, sides = [_with_own_sides(example) for example in examples], "own"
    # The classical methods were published without this step on FLIC and the Stickmen, whose sides they learn.
    elif predictions.knows_sides or (sides == "shoulders" and not dataset.labels_sticks):
        predictions = predictions.sided_by(sides)
    return PoseResult(
        predictions, examples, scenes=dataset.test_scenes, sides=sides, unordered_sticks=dataset.labels_sticks
    )


def _with_own_sides(example: Example) -> Example:
    joints = example.true_sides or example.joints
    return (
        example
        if joints == example.joints
        else replace(example, joints=joints, sticks=sticks_between(joints))
    )
