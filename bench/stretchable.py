"""The video model on JHMDB's test clips: candidates, decoders, ablations, and per-frame models beside it.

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
from slempose.cli._shared import print_table
from slempose.datasets import read_pose_dataset
from slempose.datasets.pose.clips import clips_of
from slempose.evaluation.pose import evaluate_pose
from slempose.evaluation.pose.predictions import Predictions
from slempose.inference.ensemble import ENSEMBLE_METHODS
from slempose.pose.calibration import TOLERANCE
from slempose.pose.limbs import grid
from slempose.pose.methods.stretchable.candidates import from_lattice
from slempose.pose.methods.stretchable.features import JOINTS, KINDS, STEP_FACTORS
from slempose.pose.methods.stretchable.training import Options, fit_weights, observe_clips
from slempose.pose.methods.stretchable.weights import Tables
from slempose.pose.run import TrainingRun
from slempose.pose.smoothing import median_smoothed
from slempose.runtime import show_progress
from slempose.training import split_examples

MEDIAN_RADII = (1, 2, 4)


def cached_run(pruner) -> TrainingRun:
    digest = hashlib.sha256(pruner.cascade.levels[-1].weights.tobytes()).hexdigest()[:16]
    folder = cache_folder() / f"stretchable-{digest}"
    folder.mkdir(exist_ok=True)
    return TrainingRun(checkpoints=folder)


def candidate_rows(clips) -> list[list[str]]:
    misses, counts = [], []
    for example, frame in (pair for clip in clips for pair in zip(clip.examples, clip.frames, strict=True)):
        points = [grid.grid_frame(example.box).to_image(from_lattice(nodes)) for nodes in frame.nodes]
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
        for example, estimate in zip(clip.examples, model._decode_clip(clip), strict=True)
    }
    keypoints = np.array([found[example] for example in examples])
    return Predictions.from_joints(name, keypoints, np.ones(keypoints.shape[:2]))


def without_time_edges(model):
    other, tables = copy.copy(model), model._tables.by_factor
    other._tables = Tables({factor: table * (factor not in STEP_FACTORS) for factor, table in tables.items()})
    return other


def without_flow(model, run: TrainingRun):
    clips = observe_clips(model._pruner, split_examples(data_folder() / "jhmdb")[0], "training", run)
    return type(model)(model._pruner, *fit_weights(clips, Options(flow=False), run))


def median_filtered(predictions: Predictions, examples, radius: int) -> Predictions:
    keypoints = predictions.keypoints.copy()
    for rows in clips_of(examples):
        keypoints[rows] = median_smoothed(keypoints[rows], radius)
    return replace(predictions, name=f"{predictions.name}, median of {2 * radius + 1}", keypoints=keypoints)


@click.command(help=__doc__)
@click.option("--peer", "peers", multiple=True, default=["cps", "llps"], help="A model to run on each frame.")
@click.option("--decoder", "decoders", multiple=True, default=ENSEMBLE_METHODS, help="[default: all four]")
@click.option("--ablate/--no-ablate", default=True, help="Also train and measure the ablations.")
@click.option("--clip-step", default=1, help="Use only every so many of the test clips.")
def main(peers: list[str], decoders: list[str], ablate: bool, clip_step: int) -> None:
    show_progress(True)
    model, whole = load_model("stretchable"), read_pose_dataset(data_folder() / "jhmdb")
    run = cached_run(model._pruner)
    clips = observe_clips(model._pruner, whole.test, "test", run)[::clip_step]
    dataset = replace(whole, test=[example for clip in clips for example in clip.examples])
    print_table(
        ["candidates", "number", "one within 20% of torso size, %", "within 10%"], candidate_rows(clips)
    )

    models = {method: model.with_decoder(method) for method in decoders}
    if ablate:
        models |= {"without time edges": without_time_edges(model), "without flow": without_flow(model, run)}
    contenders = [decoded(name, each, clips, dataset.test) for name, each in models.items()]
    rows = [whole.test.index(example) for example in dataset.test]
    for peer in peers:
        found = cached_predictions(peer, whole, detect=False, fresh=False)
        found = replace(
            found, **{name: getattr(found, name)[rows] for name in ("keypoints", "confidence", "limbs")}
        )
        contenders += [found, *(median_filtered(found, dataset.test, radius) for radius in MEDIAN_RADII)]

    def cell(measured) -> str:
        return f"{measured.value:.1f} ±{(measured.high - measured.low) / 2:.1f}"

    print()
    print_table(
        ["model", *(f"{kind} within 20%" for kind in KINDS), "elbow acceleration error", "wrist"],
        [
            [
                each.name,
                *(cell(each.accuracy(kind)) for kind in KINDS),
                *(cell(each.acceleration_error(kind)) for kind in KINDS[1:]),
            ]
            for each in evaluate_pose(contenders, dataset)
        ],
    )


if __name__ == "__main__":
    main()
