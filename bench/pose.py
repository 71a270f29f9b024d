"""Accuracy of pose models and MediaPipe on the test sets of FLIC and Buffy.

Predictions are cached under the hash of the model's file, so each model meets each test set once.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np

from bench.harness import cache_folder, data_folder
from bench.mediapipe import FOR_FILMS, FOR_SPORT, predict_with_mediapipe
from slempose import load_model
from slempose.cli.shared import print_table
from slempose.datasets import read_pose_dataset
from slempose.evaluation.pose import evaluate_pose
from slempose.evaluation.pose.plots import plot_pose
from slempose.evaluation.pose.predictions import Predictions, predict_examples
from slempose.evaluation.pose.result import PoseResult
from slempose.evaluation.pose.tables import tables
from slempose.io.atomic import replacing
from slempose.pose.examples import PoseDataset
from slempose.pose.registry import BUNDLED_FOLDER, bundled_models
from slempose.runtime import show_progress


def cached_predictions(model: str, dataset: PoseDataset, *, detect: bool, fresh: bool) -> Predictions:
    if model == "mediapipe" and detect:
        raise click.UsageError("MediaPipe finds one person per picture, so it runs only on given boxes")
    if model == "mediapipe":
        digest = model
    else:
        files = [BUNDLED_FOLDER / f"{model}.model" if model in bundled_models() else Path(model)]
        files += BUNDLED_FOLDER.glob("*detector*") if detect else []
        digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
    path = cache_folder() / f"{dataset.name}-{digest}-{'found' if detect else 'given'}.npz"
    if fresh or not path.exists():
        if model == "mediapipe":
            framing = FOR_SPORT if dataset.name.lower() in ("jhmdb", "coco") else FOR_FILMS
            predictions = predict_with_mediapipe(dataset.test, framing)
        else:
            predictions = predict_examples(load_model(model), dataset.test, detect=detect)
        with replacing(path) as file:
            np.savez(file, **{field: value for field, value in vars(predictions).items() if field != "found"})
    with np.load(path) as stored:
        return Predictions(
            name=model,
            seconds=stored["seconds"].item(),
            knows_sides=stored["knows_sides"].item(),
            **{field: tuple(stored[field].tolist()) for field in ("names", "limb_names")},
            **{field: stored[field] for field in ("keypoints", "confidence", "limbs")},
        )


def results_on(
    dataset_name: str, models: Sequence[str], *, detect: bool = False, fresh: bool = False
) -> list[PoseResult]:
    dataset = read_pose_dataset(data_folder() / dataset_name)
    return evaluate_pose(
        [cached_predictions(m, dataset, detect=detect, fresh=fresh) for m in models], dataset
    )


@click.command(help=__doc__)
@click.option("--model", "models", multiple=True, help="A name, a file or 'mediapipe'.  [default: all]")
@click.option("--dataset", "datasets", multiple=True, default=["flic", "buffy"], help="Below SLEMPOSE_DATA.")
@click.option("--detect", is_flag=True, help="Use slempose's detector in place of the given boxes.")
@click.option("--fresh", is_flag=True, help="Predict again, as is needed after a change to the code.")
@click.option("--plots", type=Path, help="A folder for each data set's plots.")
def main(
    models: Sequence[str], datasets: Sequence[str], detect: bool, fresh: bool, plots: Path | None
) -> None:
    show_progress(True)
    for name in datasets:
        results = results_on(
            name, models or bundled_models() + ["mediapipe"] * (not detect), detect=detect, fresh=fresh
        )
        for title, header, rows in tables(results):
            print(f"\n{name}: {title}")
            print_table(header, rows)
        if plots:
            plot_pose(results, plots / name)


if __name__ == "__main__":
    main()
