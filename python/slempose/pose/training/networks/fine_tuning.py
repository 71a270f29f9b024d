"""Training the network of `fast`, from ImageNet's weights or from an earlier model's."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from slempose.backbones.graph import Floats, Graph
from slempose.backbones.runner import in_eight_bits, network_input
from slempose.pose.networks.architectures import RESNET_FEATURES, RESNET_STEM, resnet_poses
from slempose.pose.training.networks.descent import Schedule, descend
from slempose.pose.training.networks.pose_loss import PoseLoss, Targets
from slempose.pose.training.networks.starts import imagenet_weights, waves
from slempose.pose.training.networks.trainable import TrainableGraph
from slempose.pose.training.networks.training_set import TrainingSet
from slempose.pose.training.run import TrainingRun

BATCH, EMPTY_PER_BATCH = 32, 2

_SUBCELLS = 2
_PLACES = 128, 10  # channels, and positions a side
_RATE = 0.02


def from_imagenet(name: str, run: TrainingRun) -> Graph:
    random = run.random("weights")
    return resnet_poses(imagenet_weights(name, "ResNet-18", random), 0.7 * waves(*_PLACES, random), 1)


def fine_tune(start: Graph, earlier: Sequence[str], data: TrainingSet, steps: int, run: TrainingRun) -> Graph:
    """`earlier` names the joints that `start` knows. The result runs in eight bits."""

    def batch(random: np.random.Generator) -> tuple[Floats, Targets]:
        empty = EMPTY_PER_BATCH if data.empty else 0
        samples = [
            data.samples[row] for row in random.choice(len(data.samples), BATCH - empty, p=data.chances)
        ]
        samples += [data.empty[row] for row in random.choice(len(data.empty), empty)]
        views = [data.augmentation.place(sample, random) for sample in samples]
        pictures = [data.augmentation.render(*pair, random) for pair in zip(samples, views, strict=True)]
        return network_input(pictures), Targets.of(samples, views)

    def loss(random: np.random.Generator) -> dict[str, Tensor]:
        inputs, targets = batch(random)
        return objective(network(inputs), targets)

    objective, random = PoseLoss(data.skeleton, _SUBCELLS), run.random("start")
    graph, sample = objective.fitted_to(start, earlier, RESNET_FEATURES, random), batch(random)[0]
    # Edges and textures need no more training, and skipping their gradients saves a third of the time.
    if graph[RESNET_STEM].bounds is None:
        graph = graph.with_layers(*in_eight_bits(graph.giving([RESNET_STEM]), sample).layers)
    network = TrainableGraph(graph, sample, [RESNET_STEM])
    descend("network", network, loss, Schedule(steps=steps, rate=_RATE), run)
    return in_eight_bits(objective.for_use(network.graph()), sample, but=graph.outputs)
