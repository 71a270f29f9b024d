"""A frozen vision transformer under a trained head: the network of `deep`."""

import math
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray

from slempose.backbones.hub import Transformers
from slempose.backbones.loading import NetworkSpec, load_network
from slempose.errors import InputError
from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.pose.networks import learning
from slempose.pose.networks.head import SUBCELLS, Head
from slempose.pose.networks.lessons import Lessons
from slempose.pose.training.run import TrainingRun
from slempose.runtime import get_num_threads, progress

TOKENS = 19
CELLS = TOKENS * SUBCELLS

_BATCH = 16
_RATE = 0.03
_SPREAD = 1.3
_DROPOUT = 0.15
_VIEWS_PER_CHECKPOINT = 100
_LEVELS = 10  # per unit of a token that waits on disk, in eight bits


def load_backbone(name: str) -> Transformers:
    network = load_network(NetworkSpec(name, precision="bfloat16" if learning.has_bfloat16() else "float32"))
    if not isinstance(network, Transformers) or not network.is_transformer:
        raise InputError(f"the backbone must be a vision transformer such as DINOv2, and {name} is not one")
    return network


@dataclass(frozen=True, eq=False)
class FrozenNetwork:
    backbone: str
    checksum: str
    head: Head

    def __call__(self, pixels: Rgb) -> NDArray[np.float32]:
        backbone = load_backbone(self.backbone)
        if backbone.checksum != self.checksum:
            raise InputError(f"the weights of {self.backbone} are not those that this model was trained on")
        tokens = backbone.layered_tokens(pixels)
        if tokens.shape != (*self.head.places.shape[1:], self.head.narrow.in_channels):
            raise InputError(f"the model is damaged: its head does not fit {self.backbone}")
        with torch.inference_mode():
            return self.head(torch.from_numpy(tokens)[None])[0].numpy()

    @classmethod
    def train(cls, backbone: str, lessons: Lessons, views: int, steps: int, run: TrainingRun) -> Self:
        """The backbone meets each view once. Its tokens wait on disk, and the head learns from those."""
        network = load_backbone(backbone)
        with tempfile.TemporaryDirectory() as scratch:
            tokens, points = _describe(network, lessons, views, run.checkpoints or Path(scratch), run)
            head = _fit_head(tokens, points, lessons.anatomy.skeleton.parents, steps, run)
            del tokens  # Windows cannot remove a file that is mapped.
        return cls(backbone, network.checksum, head)

    def state(self) -> State:
        return {"backbone": self.backbone, "checksum": self.checksum, "head": self.head.state()}

    @classmethod
    def from_state(cls, stored: Stored, joints: int) -> Self:
        head = Head.from_state(stored.section("head"), joints)
        return cls(stored.value("backbone", str), stored.value("checksum", str), head)


def _describe(
    network: Transformers, lessons: Lessons, views: int, folder: Path, run: TrainingRun
) -> tuple[NDArray[np.int8], NDArray[np.float64]]:
    torch.set_num_threads(get_num_threads())
    # Evenly spaced draws give every patch its share of the views, which random ones would not.
    chosen = np.searchsorted(np.cumsum(lessons.chances), (np.arange(views) + 0.5) / views)
    # A subject that is seen only once should be seen much as it is.
    strength = float(np.clip(0.3 * views / len(lessons.patches), 0.3, 0.7))
    augmentation = replace(lessons.augmentation, strength=strength)

    def view(index: int) -> tuple[Rgb, NDArray[np.float64]]:
        return augmentation.view(lessons.patches[chosen[index]], run.random(f"view {index}"))

    stored = run.latest("tokens")
    done = stored.value("views", int) if stored else 0
    shape = (views, *network.layered_tokens(view(0)[0]).shape)
    # Writing to a mapped file on a full disk would kill the process.
    needed, free = (views - done) * math.prod(shape[1:]), shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"{views} views need {needed / 1e6:.0f} MB in {folder}, which has {free / 1e6:.0f} MB free; "
            "ask for fewer views, or save the model on another disk"
        )
    tokens = np.memmap(folder / "tokens", np.int8, "r+" if done else "w+", shape=shape)
    for index in progress(range(done, views), "running the backbone"):
        tokens[index] = np.rint(_LEVELS * network.layered_tokens(view(index)[0])).clip(-127, 127)
        if (index + 1) % _VIEWS_PER_CHECKPOINT == 0 or index + 1 == views:
            tokens.flush()
            run.keep("tokens", {"views": index + 1})
    placed = (
        augmentation.place(lessons.patches[row], run.random(f"view {i}")) for i, row in enumerate(chosen)
    )
    return tokens, np.array([points for _, points in placed])


def _fit_head(
    tokens: NDArray[np.int8],
    points: NDArray[np.float64],
    parents: Sequence[int],
    steps: int,
    run: TrainingRun,
) -> Head:
    points = learning.with_midpoints(points, parents)
    dtype = torch.bfloat16 if learning.has_bfloat16() else torch.float32

    def batch(random: np.random.Generator) -> learning.Batch:
        rows = random.choice(len(tokens), min(_BATCH, len(tokens)), replace=False)
        # Dropout of whole features, so that the head cannot learn its fixed views by heart.
        kept = random.uniform(size=(len(rows), 1, 1, tokens.shape[-1])) >= _DROPOUT
        scales = torch.from_numpy(kept / (1 - _DROPOUT) / _LEVELS).to(dtype)
        inputs = torch.from_numpy(tokens[rows]).to(dtype).mul_(scales)
        return inputs, learning.target_maps(points[rows], CELLS, _SPREAD)

    with learning.seeded(run):
        head = Head(tokens.shape[-1], TOKENS, points.shape[1])
    learning.fit(head, batch, learning.Schedule(steps=steps, rate=_RATE), run)
    head.keep_first(len(parents))
    return head.requires_grad_(False)
