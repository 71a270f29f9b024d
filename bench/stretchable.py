"""The video model on JHMDB's test clips: candidates, ablations, and per-frame models beside it.

What is measured in each frame is cached, so only the first run takes minutes.
"""

import copy
import hashlib
from dataclasses import replace

import click
import numpy as np

from bench.harness import cache_folder, data_folder
from bench.pose import cached_predictions
from slempose import load_model
from slempose.cli.shared import print_table
from slempose.datasets import read_pose_dataset
from slempose.evaluation.pose import evaluate_pose
from slempose.evaluation.pose.predictions import Predictions
from slempose.jobs.train import split_examples
from slempose.pose.calibration import TOLERANCE
from slempose.pose.clips import clips_of
from slempose.pose.limbs import grid
from slempose.pose.methods.stretchable.candidates import from_lattice
from slempose.pose.methods.stretchable.features import JOINTS, KINDS, STEP_FACTORS
from slempose.pose.methods.stretchable.training import StretchableOptions, fit_weights, observe_clips
from slempose.pose.methods.stretchable.weights import Tables
from slempose.pose.registry import BUNDLED_FOLDER
from slempose.pose.smoothing import median_smoothed
from slempose.pose.training.run import TrainingRun
from slempose.runtime import show_progress

MEDIAN_RADII = (1, 2, 4)
FLOW_FEATURES = {"motion edges", "figure", "figure contrast", "motion hand", "moving contours", "flow error"}


def cached_run(fresh: bool = False) -> TrainingRun:
    """Its checkpoints are kept under the hash of the bundled model's file."""
    digest = hashlib.sha256((BUNDLED_FOLDER / "stretchable.model").read_bytes()).hexdigest()[:16]
    folder = cache_folder() / f"stretchable-{digest}"
    folder.mkdir(exist_ok=True)
    for stage in folder.glob("*.stage") if fresh else ():
        stage.unlink()
    return TrainingRun(checkpoints=folder)


def candidate_rows(clips) -> list[list[str]]:
    misses, counts = [], []
    for example, frame in (pair for clip in clips for pair in zip(clip.examples, clip.frames, strict=True)):
        points = [grid.placement(example.box).to_image(from_lattice(nodes)) for nodes in frame.nodes]
        nearest = [
            np.linalg.norm(own - true, axis=1).min()
            for own, true in zip(points, example.points(JOINTS), strict=True)
        ]
        misses.append(np.divide(nearest, example.size(("left_shoulder", "right_hip"))))
        counts.append([len(own) for own in points])
    rows = []
    for kind, own, count in zip(
        KINDS, np.reshape(misses, (-1, 3)).T, np.reshape(counts, (-1, 3)).T, strict=True
    ):
        shares = [100 * np.mean(own[~np.isnan(own)] <= limit) for limit in (TOLERANCE, TOLERANCE / 2)]
        rows.append([kind, f"{count.mean():.0f}", *(f"{share:.1f}" for share in shares)])
    return rows


def decoded(name: str, model, clips, examples) -> Predictions:
    found = {
        example: estimate.keypoints
        for clip in clips
        for example, estimate in zip(clip.examples, model.decode_clip(clip), strict=True)
    }
    keypoints = np.array([found[example] for example in examples])
    return Predictions.from_joints(name, keypoints, np.ones(keypoints.shape[:2]))


def without_time_edges(model, *, median: bool):
    """The other weights are not fitted again."""
    other, tables = copy.copy(model), model.tables.by_factor
    other.tables = Tables({factor: table * (factor not in STEP_FACTORS) for factor, table in tables.items()})
    other.median_radius *= median
    return other


def without_flow(model, run: TrainingRun):
    clips = observe_clips(model.pruner, split_examples(data_folder() / "jhmdb")[0], "training", run)
    return type(model)(model.pruner, *fit_weights(clips, StretchableOptions(), run, FLOW_FEATURES))


def median_filtered(predictions: Predictions, examples, radius: int) -> Predictions:
    keypoints = predictions.keypoints.copy()
    for rows in clips_of(examples):
        keypoints[rows] = median_smoothed(keypoints[rows], radius)
    return replace(predictions, name=f"{predictions.name}, median of {2 * radius + 1}", keypoints=keypoints)


def show(contenders: list[Predictions], dataset) -> None:
    def cell(measured) -> str:
        return f"{measured.value:.1f} ±{(measured.high - measured.low) / 2:.1f}"

    rows = [
        [
            each.name,
            *(cell(each.accuracy(kind)) for kind in KINDS),
            *(cell(each.acceleration_error(kind)) for kind in KINDS[1:]),
        ]
        for each in evaluate_pose(contenders, dataset)
    ]
    print_table(
        ["model", *(f"{kind} within 20%" for kind in KINDS), "elbow acceleration error", "wrist"], rows
    )


@click.command(help=__doc__)
@click.argument("table", type=click.Choice(["accuracy", "ablations"]), default="accuracy")
@click.option(
    "--fresh", is_flag=True, help="Measure the frames again, as is needed after a change to the code."
)
def main(table: str, fresh: bool) -> None:
    show_progress(True)
    model, dataset = load_model("stretchable"), read_pose_dataset(data_folder() / "jhmdb")
    run = cached_run(fresh)
    clips = observe_clips(model.pruner, dataset.test, "test", run)
    if table == "ablations":
        no_flow = without_flow(model, run)
        models = {
            "without time edges": without_time_edges(model, median=True),
            "without flow": no_flow,
            "without flow, time edges or median": without_time_edges(no_flow, median=False),
        }
        contenders = [decoded(name, each, clips, dataset.test) for name, each in models.items()]
    else:
        print_table(
            ["candidates", "number", "one within 20% of torso size, %", "within 10%"], candidate_rows(clips)
        )
        contenders = [decoded("stretchable", model, clips, dataset.test)]
        for peer in ("cps", "llps"):
            found = cached_predictions(peer, dataset, detect=False, fresh=fresh)
            contenders += [found, *(median_filtered(found, dataset.test, radius) for radius in MEDIAN_RADII)]
    show(contenders, dataset)


if __name__ == "__main__":
    main()
