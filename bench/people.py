"""The people that the bundled networks learn from, and those held out to choose on and to calibrate."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

import slempose
from bench.harness import data_folder
from slempose.datasets.pose.sides import with_consistent_sides
from slempose.jobs.train import split_examples
from slempose.pose.examples import Example, PoseDataset
from slempose.pose.locators import Locator
from slempose.pose.model import PoseModel
from slempose.pose.training.networks.samples import cut_samples, empty_samples
from slempose.pose.training.networks.training_set import TrainingSet
from slempose.pose.training.networks.views import Augmentation
from slempose.pose.training.validation import calibrate, error_table, estimate_examples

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
BOXING_EVERYONE = ("coco_train", "voc")
FEW_JOINTS = 6

Sets = dict[str, PoseDataset]


def split(people: Path) -> tuple[Sets, Sets]:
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


def training_set(training: Sets, shares: dict[str, float], locator: Locator, size: int) -> TrainingSet:
    def weight(name: str, example: Example) -> float:
        return 0.4 if name == "coco_train" and len(example.joints) < FEW_JOINTS else 1

    examples = [each for name in shares for each in training[name].train]
    sources = [row for row, name in enumerate(shares) for _ in training[name].train]
    scenes = [each for name in BOXING_EVERYONE for each in training[name].scenes[::2]]
    return TrainingSet(
        SKELETON,
        locator,
        Augmentation(size=size, rotation=35, mirror_order=SKELETON.mirror_order, people=True),
        cut_samples(examples, sources, SKELETON, size, people=True),
        mixed({name: [weight(name, each) for each in training[name].train] for name in shares}, shares),
        empty_samples(scenes, locator, len(SKELETON.names), size),
    )


def calibrated(model: PoseModel, validation: Sets) -> PoseModel:
    examples = [each for name in ("coco_train", "lsp_train", "flic") for each in validation[name].test]
    estimates = estimate_examples(model, examples)
    calibrate(model, examples, estimates)
    print(error_table(model, examples, estimates))
    return model
