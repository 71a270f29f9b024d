"""Training the network of `fast`, from ImageNet's weights or from an earlier model's."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from slempose.backbones.hub import weights_file
from slempose.backbones.network import standardise
from slempose.errors import FormatError, describe
from slempose.pose.networks import learning, wiring
from slempose.pose.networks.compact import CompactNetwork
from slempose.pose.networks.lessons import Lessons
from slempose.pose.networks.resnet import TrainableNetwork
from slempose.pose.training.run import TrainingRun

_BATCH = 24
_EMPTY_PER_BATCH = 2
_RATE = 0.02


class Earlier(NamedTuple):
    network: CompactNetwork
    names: Sequence[str]


Start = Earlier | Mapping[str, Tensor]


def imagenet_weights(name: str) -> Mapping[str, Tensor]:
    try:
        weights = load_file(weights_file(name))
        TrainableNetwork(1).adopt_imagenet(weights)
    except (KeyError, RuntimeError, SafetensorError) as error:
        raise FormatError(f"{name} is not a ResNet-18 in timm's layout ({describe(error)})") from error
    return weights


def fine_tune(start: Start, lessons: Lessons, steps: int, run: TrainingRun) -> CompactNetwork:
    skeleton = lessons.anatomy.skeleton
    empty = _EMPTY_PER_BATCH if lessons.empty else 0

    def batch(random: np.random.Generator) -> learning.Batch:
        patches = [lessons.empty[i] for i in random.choice(len(lessons.empty), empty)]
        patches += [
            lessons.patches[i] for i in random.choice(len(lessons.patches), _BATCH - empty, p=lessons.chances)
        ]
        pixels, points = zip(*(lessons.augmentation.view(patch, random) for patch in patches), strict=True)
        targets = learning.target_maps(
            learning.with_midpoints(np.array(points), skeleton.parents), wiring.CELLS
        )
        targets[:empty] = 1 / wiring.CELLS**2  # Where there is nobody, no place is likelier than another.
        inputs = torch.from_numpy(np.concatenate([standardise(each) for each in pixels]))
        return inputs.contiguous(memory_format=torch.channels_last), targets

    with learning.seeded(run):
        network = TrainableNetwork(2 * len(skeleton.names) - 1)
    if isinstance(start, Earlier):
        shared = {i: start.names.index(name) for i, name in enumerate(skeleton.names) if name in start.names}
        network.adopt_trained(start.network, shared, batch(run.random("sample"))[0])
    else:
        network.adopt_imagenet(start)
    learning.fit(network, batch, learning.Schedule(steps=steps, rate=_RATE), run)
    return network.export(len(skeleton.names))
