"""Training the head of `deep`. The backbone meets each view once, and its tokens wait on disk."""

import math
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from slempose.backbones.graph import Floats, Graph
from slempose.backbones.hub import Transformers
from slempose.errors import InputError
from slempose.pose.networks.architectures import TOKEN_FEATURES, token_poses
from slempose.pose.training.networks.descent import Schedule, descend
from slempose.pose.training.networks.pose_loss import PoseLoss, Targets
from slempose.pose.training.networks.starts import random_weights, waves
from slempose.pose.training.networks.trainable import TrainableGraph
from slempose.pose.training.networks.training_set import TrainingSet
from slempose.pose.training.run import TrainingRun
from slempose.runtime import progress

SUBCELLS = 4

_WIDTH = 128
_MANY_VIEWS = 10_000  # A deeper head would learn fewer by heart.
_BATCH = 16
_RATE = 0.03
_SPREAD = 1.3
_DROPOUT = 0.15
_EMPTY_SHARE = 0.05
_VIEWS_PER_CHECKPOINT = 100
_LEVELS = 10  # per unit of a token that waits on disk, in eight bits


def check_room(backbone: Transformers, size: int, views: int, run: TrainingRun) -> None:
    """Writing to a mapped file on a full disk would kill the process."""
    folder = run.checkpoints or Path(tempfile.gettempdir())
    stored = run.latest("tokens")
    needed = (views - (stored.value("views", int) if stored else 0)) * math.prod(_token_shape(backbone, size))
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{views} views need {needed / 1e6:.0f} MB in {folder}, which has {free / 1e6:.0f} MB free; "
            "ask for fewer views, or save the model on another disk"
        )


def train_head(backbone: Transformers, data: TrainingSet, views: int, steps: int, run: TrainingRun) -> Graph:
    def batch(random: np.random.Generator) -> tuple[Floats, Targets]:
        rows = random.choice(views, min(_BATCH, views), replace=False)
        # Dropout of whole features, so that the head cannot learn its fixed views by heart.
        kept = random.uniform(size=(len(rows), 1, 1, features)) >= _DROPOUT
        scales = (kept / (1 - _DROPOUT) / _LEVELS).astype(np.float32)
        return tokens[rows] * scales, Targets._make(each[rows] for each in targets)

    def loss(random: np.random.Generator) -> dict[str, Tensor]:
        inputs, chosen = batch(random)
        return objective(network(inputs), chosen)

    with tempfile.TemporaryDirectory() as scratch:
        tokens, targets = _describe(backbone, data, views, run.checkpoints or Path(scratch), run)
        objective, random = PoseLoss(data.skeleton, SUBCELLS, _SPREAD), run.random("start")
        side, features = tokens.shape[2:]
        places = 0.3 * waves(_WIDTH, side, random)
        start = token_poses(random_weights(random), features, places, 1, deeper=views >= _MANY_VIEWS)
        network = TrainableGraph(objective.fitted_to(start, (), TOKEN_FEATURES, random), batch(random)[0])
        descend("head", network, loss, Schedule(steps=steps, rate=_RATE), run)
    return objective.for_use(network.graph())


def _token_shape(backbone: Transformers, size: int) -> tuple[int, ...]:
    return backbone.layered_tokens(np.zeros((size, size, 3), np.uint8)).shape


def _describe(
    backbone: Transformers, data: TrainingSet, views: int, folder: Path, run: TrainingRun
) -> tuple[NDArray[np.int8], Targets]:
    empty = int(_EMPTY_SHARE * views) if data.empty else 0
    # Evenly spaced draws give every sample its share of the views, which random ones would not.
    rows = np.searchsorted(np.cumsum(data.chances), (np.arange(views - empty) + 0.5) / (views - empty))
    samples = [data.samples[row] for row in rows]
    samples += [data.empty[row] for row in run.random("empty").choice(len(data.empty), empty)]
    # A subject that is seen only once should be seen much as it is.
    augmentation = replace(
        data.augmentation, strength=float(np.clip(0.3 * views / len(data.samples), 0.3, 0.7))
    )
    placed = [augmentation.place(sample, run.random(f"view {row}")) for row, sample in enumerate(samples)]

    stored = run.latest("tokens")
    done = stored.value("views", int) if stored else 0
    shape = (views, *_token_shape(backbone, augmentation.size))
    tokens = np.memmap(folder / "tokens", np.int8, "r+" if done else "w+", shape=shape)
    for row in progress(range(done, views), "running the backbone"):
        pixels = augmentation.render(samples[row], placed[row], run.random(f"pixels {row}"))
        tokens[row] = np.rint(_LEVELS * backbone.layered_tokens(pixels)).clip(-127, 127)
        if (row + 1) % _VIEWS_PER_CHECKPOINT == 0 or row + 1 == views:
            tokens.flush()
            run.keep("tokens", {"views": row + 1})
    return tokens, Targets.of(samples, placed)
