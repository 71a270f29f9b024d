"""Scoring pose models on a data set's test split."""

from collections.abc import Sequence

from slempose.datasets.pose import read_pose_dataset
from slempose.errors import InputError
from slempose.evaluation.pose.predictions import Predictions, predict_examples
from slempose.evaluation.pose.result import PoseResult
from slempose.io.atomic import PathLike
from slempose.pose.examples import PoseDataset
from slempose.pose.model import PoseModel
from slempose.pose.registry import load_model

Contender = PoseModel | Predictions | PathLike


def evaluate_pose(
    models: Contender | Sequence[Contender], dataset: PoseDataset | PathLike, *, detect: bool = False
) -> list[PoseResult]:
    """One result per model, given as an object, a bundled model's name or a file."""
    if not isinstance(dataset, PoseDataset):
        dataset = read_pose_dataset(dataset)
    if not dataset.test:
        raise InputError(f"{dataset.name} has no test examples")
    results = []
    for model in [models] if isinstance(models, str) or not isinstance(models, Sequence) else models:
        if isinstance(model, Predictions):
            predictions = model
        elif isinstance(model, PoseModel):
            predictions = predict_examples(model, dataset.test, detect=detect)
        else:
            predictions = predict_examples(load_model(model), dataset.test, name=str(model), detect=detect)
        results.append(PoseResult(predictions, dataset.test, unordered_sticks=dataset.labels_sticks))
    return results
