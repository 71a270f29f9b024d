"""Scoring pose models on a data set's test split."""

import warnings
from collections.abc import Sequence

from slempose.datasets.pose import as_pose_dataset
from slempose.errors import InputError, SlemposeWarning
from slempose.evaluation.pose.coco_results import read_coco_results
from slempose.evaluation.pose.predictions import Predictions, predict_examples
from slempose.evaluation.pose.result import PoseResult
from slempose.io.atomic import PathLike
from slempose.pose.examples import PoseDataset
from slempose.pose.model import PoseModel
from slempose.pose.registry import load_model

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
        models: models, names of bundled ones, model files, or `.json` files of COCO predictions.
        detect: use the detector in place of the data set's boxes; subjects that it misses are wrong.
        smooth: on labelled video, which goes through `track`, its option of that name.
    """
    dataset = as_pose_dataset(dataset)
    if not dataset.test:
        raise InputError(f"{dataset.name} has no test examples")
    if not set(dataset.train).isdisjoint(dataset.test):
        message = (
            f"these {dataset.name} labels have no test split, so a model trained on them scores too high"
        )
        warnings.warn(message, SlemposeWarning, stacklevel=2)
    given = [models] if isinstance(models, str) or not isinstance(models, Sequence) else models
    # Everything is opened first, so that a mistyped name fails before the long part.
    opened = [_open(model, dataset) for model in given]
    results = []
    for source, model in zip(given, opened, strict=True):
        if isinstance(model, PoseModel):
            name = None if source is model else str(source)
            model = predict_examples(model, dataset.test, name=name, detect=detect, smooth=smooth)
        if dataset.sides_by_position and {"left_shoulder", "right_shoulder"} <= set(model.names):
            model = model.facing_camera(["shoulder"])
        results.append(PoseResult(model, dataset.test, unordered_sticks=dataset.labels_sticks))
    return results


def _open(model: Contender, dataset: PoseDataset) -> PoseModel | Predictions:
    if isinstance(model, PoseModel | Predictions):
        return model
    return read_coco_results(model, dataset) if str(model).lower().endswith(".json") else load_model(model)
