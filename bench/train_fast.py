"""The recipe of the bundled `fast`: its locator, then its network, then its calibration.

PEOPLE holds the whole-body data sets of docs/datasets.md, and SLEMPOSE_DATA holds FLIC. Repeat an interrupted
command to resume it. With `--start fast` both networks go on from the bundled weights.
"""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

import slempose
from bench.harness import data_folder
from slempose.backbones.runner import Runner
from slempose.datasets.pose.sides import with_consistent_sides
from slempose.jobs.job import Job
from slempose.jobs.train import checkpoint_folder, split_examples
from slempose.pose.examples import Example, PoseDataset, Scene
from slempose.pose.locators.network import NetworkLocator
from slempose.pose.methods.fast import FastModel
from slempose.pose.training.networks import fine_tuning, locating
from slempose.pose.training.networks.samples import cut_samples, empty_samples
from slempose.pose.training.networks.scenes import PackedScene, SceneAugmentation
from slempose.pose.training.networks.training_set import TrainingSet
from slempose.pose.training.networks.views import Augmentation, outline_of
from slempose.pose.training.run import TrainingRun
from slempose.pose.training.subjects import look_at
from slempose.pose.training.validation import calibrate, error_table, estimate_examples
from slempose.runtime import show_progress

PAIRS = tuple(
    (f"left_{kind}", f"right_{kind}")
    for kind in ("eye", "shoulder", "elbow", "wrist", "hip", "ear", "knee", "ankle")
)
SKELETON = slempose.Skeleton(
    names=("nose", *(name for pair in PAIRS for name in pair)),
    parents=(-1, 0, 0, 0, 0, 3, 4, 5, 6, 3, 4, 1, 2, 9, 10, 13, 14),
    mirror_pairs=PAIRS,
    size_joints=("left_shoulder", "right_hip"),
)
# MPII's frames share videos, so none of them can validate.
HELD_OUT = {"coco_train": 0.07, "lsp_train": 0.2, "lsp_extended": 0.02, "mpii": 0, "voc": 0.07}
POSE_SHARES = {"coco_train": 0.3, "lsp_extended": 0.23, "lsp_train": 0.07, "mpii": 0.12, "flic": 0.28}
LOCATOR_SHARES = {"coco_train": 0.36, "voc": 0.4, "lsp_extended": 0.17, "lsp_train": 0.04, "mpii": 0.03}
BOXING_EVERYONE = ("coco_train", "voc")
AREA, LSP_AREA = 240**2, 190**2  # LSP's pictures are cut close around their person.
AREA_IN_USE, THRESHOLD = 220**2, 0.33
FEW_JOINTS = 6


def split(people: Path) -> tuple[dict[str, PoseDataset], dict[str, PoseDataset]]:
    """Each data set's training pictures: those to learn from and, as a test side, those to choose on."""
    training, validation = {}, {}
    for name, share in HELD_OUT.items():
        whole = slempose.read_pose_dataset(people / name)
        held = {
            each.image
            for each in whole.scenes
            if hashlib.sha256(each.image.name.encode()).digest()[0] < 256 * share
        }

        def side(items: Sequence, held_out: bool, held: set[Path] = held) -> list:
            return [each for each in items if (each.image in held) == held_out]

        training[name] = replace(whole, train=side(whole.train, False), scenes=side(whole.scenes, False))
        validation[name] = replace(
            whole, train=[], test=side(whole.train, True), test_scenes=side(whole.scenes, True)
        )
    flic = slempose.read_pose_dataset(data_folder() / "flic")
    training["flic"] = replace(flic, train=split_examples(with_consistent_sides(flic))[0])
    validation["flic"] = replace(flic, train=[], test=split_examples(flic)[1])
    return training, validation


def mixed(weights: dict[str, list[float]], shares: dict[str, float]) -> np.ndarray:
    return np.concatenate(
        [share * np.divide(weights[name], sum(weights[name])) for name, share in shares.items()]
    )


def train_locator(
    training: dict[str, PoseDataset], start: object, steps: int, run: TrainingRun
) -> NetworkLocator:
    scenes: list[tuple[str, Scene]] = [
        (name, each) for name in LOCATOR_SHARES for each in training[name].scenes
    ]

    def pack(row: int, image: np.ndarray) -> PackedScene:
        name, scene = scenes[row]
        outlines = [outline_of(box, np.empty((0, 2))) for box in scene.extents]
        return PackedScene.of(image, outlines, name in BOXING_EVERYONE, LSP_AREA if "lsp" in name else AREA)

    weights = {
        name: [1 if len(each.extents) else 0.3 for each in data.scenes] for name, data in training.items()
    }
    if isinstance(start, NetworkLocator):
        graph = start.network.graph
    else:
        graph = locating.from_imagenet("timm/mobilenetv3_large_100.ra_in1k", run)
    packed = look_at([scene for _, scene in scenes], pack, "reading scenes")
    views = SceneAugmentation(size=graph.input.side, rotation=0, zoom=1.8)
    graph = locating.fit_boxes(graph, packed, mixed(weights, LOCATOR_SHARES), views, steps, run)
    return NetworkLocator(Runner(graph), AREA_IN_USE, THRESHOLD)


def training_set(training: dict[str, PoseDataset], locator: NetworkLocator, size: int) -> TrainingSet:
    def weight(name: str, example: Example) -> float:
        return 0.4 if name == "coco_train" and len(example.joints) < FEW_JOINTS else 1

    examples = [each for name in POSE_SHARES for each in training[name].train]
    sources = [row for row, name in enumerate(POSE_SHARES) for _ in training[name].train]
    scenes = [each for name in BOXING_EVERYONE for each in training[name].scenes[::2]]
    return TrainingSet(
        SKELETON,
        locator,
        Augmentation(size=size, rotation=35, mirror_order=SKELETON.mirror_order, people=True),
        cut_samples(examples, sources, SKELETON, size, people=True),
        mixed(
            {name: [weight(name, each) for each in data.train] for name, data in training.items()},
            POSE_SHARES,
        ),
        empty_samples(scenes, locator, len(SKELETON.names), size),
    )


def calibrated(model: FastModel, validation: dict[str, PoseDataset]) -> FastModel:
    examples = [each for name in ("coco_train", "lsp_train", "flic") for each in validation[name].test]
    estimates = estimate_examples(model, examples)
    calibrate(model, examples, estimates)
    print(error_table(model, examples, estimates))
    return model


@click.command(help=__doc__)
@click.argument("people", type=click.Path(exists=True, path_type=Path))
@click.option("--out", required=True, type=Path)
@click.option(
    "--start",
    default="fast",
    help="A fast model. If its locator is not learnt, ImageNet's weights start one.",
)
@click.option("--steps", default=3200, help="Of the network, with 32 views each.")
@click.option("--locator-steps", default=2400, help="With 16 views each; 0 keeps the locator as it is.")
def main(people: Path, out: Path, start: str, steps: int, locator_steps: int) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    show_progress(True)
    (training, validation), earlier = split(people), slempose.load_model(start)
    with Job() as job, checkpoint_folder(job, out, (start, steps, locator_steps)) as checkpoints:
        run = TrainingRun(checkpoints=checkpoints)
        locator = (
            train_locator(training, earlier.locator, locator_steps, run) if locator_steps else earlier.locator
        )
        data = training_set(training, locator, earlier.size)
        graph = fine_tuning.fine_tune(earlier.network.graph, earlier.skeleton.names, data, steps, run)
        calibrated(FastModel(data.decoder(earlier.size // 4), graph).with_locator(locator), validation).save(
            out
        )


if __name__ == "__main__":
    main()
