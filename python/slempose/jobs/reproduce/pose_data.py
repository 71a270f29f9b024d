"""The data sets and checkpoints that the pose experiments share."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version

from slempose.datasets import read_pose_dataset
from slempose.errors import InputError
from slempose.jobs.reproduce.table import ReproduceSettings
from slempose.pose.clips import clips_of
from slempose.pose.examples import Example, PoseDataset
from slempose.pose.training.run import TrainingRun

THESIS = "Sapp, Efficient Human Pose Estimation with Image-dependent Interactions, thesis, 2012"


def read_data(settings: ReproduceSettings, name: str) -> PoseDataset:
    """The data set in the folder of that name, or in the data folder itself. Video is thinned by clips."""
    folder = settings.data / name
    try:
        dataset = read_pose_dataset(folder if folder.exists() else settings.data)
    except ValueError:
        if folder.exists():
            raise
        dataset = None
    if dataset is None or dataset.name.lower() != name:
        raise InputError(f"this table needs the {name} data set, which is not in {folder}")

    def thinned(examples: Sequence[Example]) -> Sequence[Example]:
        if name != "jhmdb":
            return examples[:: settings.every]
        return [examples[row] for row in itertools.chain(*clips_of(examples)[:: settings.every])]

    return replace(dataset, train=thinned(dataset.train), test=thinned(dataset.test))


def training_run(settings: ReproduceSettings, name: str, examples: Sequence[Example]) -> TrainingRun:
    """With a cache, a run whose checkpoints belong to this name, these examples and this release."""
    if settings.cache is None:
        return TrainingRun()
    labels = [(each.image.name, each.frame, each.box.tolist(), dict(each.joints)) for each in examples]
    folder = (
        settings.cache
        / f"{name}-{hashlib.sha256(repr((version('slempose'), labels)).encode()).hexdigest()[:16]}"
    )
    folder.mkdir(parents=True, exist_ok=True)
    return TrainingRun(checkpoints=folder)


@contextmanager
def counting_people(settings: ReproduceSettings) -> Iterator[None]:
    """Around a check that there are enough to train on, whose own advice is to label more."""
    try:
        yield
    except InputError as error:
        if settings.every == 1:
            raise
        raise InputError(f"--every {settings.every} leaves too few people to train on: lower it") from error


def require_training(settings: ReproduceSettings) -> None:
    if not settings.train:
        raise InputError("this table compares models that must first be trained, so it cannot skip training")
