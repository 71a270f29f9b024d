"""Whole-body accuracy, end to end, beside MediaPipe: whole pictures, no boxes, and a missed person is wrong.

DATASET is LSP, or people labelled in COCO's format.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

import slempose
from bench.mediapipe import find_with_mediapipe
from slempose.cli.shared import print_table
from slempose.evaluation.pose.tables import tables
from slempose.evaluation.pose.whole_body import LIMB_KINDS
from slempose.runtime import show_progress


def results_on(path: Path, models: Sequence[str], every: int = 1) -> list[slempose.PoseResult]:
    dataset = slempose.read_pose_dataset(path)
    scenes = dataset.test_scenes[::every]
    kept = {scene.image for scene in scenes}
    dataset = replace(
        dataset, train=[], test=[e for e in dataset.test if e.image in kept], test_scenes=scenes
    )
    contenders = [find_with_mediapipe(dataset) if model == "mediapipe" else model for model in models]
    return slempose.evaluate_pose(contenders, dataset, detect=True)


@click.command(help=__doc__)
@click.argument("dataset", type=Path)
@click.option("--model", "models", multiple=True, default=["fast", "mediapipe"], help="A name or a file.")
@click.option("--every", default=1, help="Take only every Nth picture.")
@click.option("--plots", type=Path, help="A folder for the curves and the worst cases.")
def main(dataset: Path, models: Sequence[str], every: int, plots: Path | None) -> None:
    show_progress(True)
    slempose.set_num_threads(1)
    results = results_on(dataset, models, every)
    for title, header, rows in [*tables(results)][-2:]:
        print(f"\n{title}")
        print_table(header, rows)
    found_by_all = np.isfinite([result.whole_body.swapped for result in results]).all(axis=0)
    rows = [
        [
            result.name,
            *(f"{result.whole_body.limb_accuracy(kind).value:.1f}" for kind in LIMB_KINDS),
            f"{100 * result.whole_body.swapped[found_by_all].mean():.1f}",
            f"{result.seconds / results[-1].seconds:.2f}",
        ]
        for result in results
    ]
    print("\nlimb accuracy by joint, %")
    swapped = f"sides swapped, of the {found_by_all.sum()} that all find"
    print_table(["model", *LIMB_KINDS, swapped, f"CPU time / {results[-1].name}'s"], rows)
    if plots:
        slempose.plot_pose(results, plots)


if __name__ == "__main__":
    main()
