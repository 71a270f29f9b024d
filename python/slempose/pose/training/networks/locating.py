"""Training a locator."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from slempose.backbones.graph import Floats, Graph
from slempose.backbones.runner import Runner, network_input
from slempose.io.images import Rgb
from slempose.pose.examples import Example, Scene
from slempose.pose.locators.network import MOST_AREA, NetworkLocator
from slempose.pose.networks.architectures import BOXES, MOBILENET_STEM, mobilenet_boxes
from slempose.pose.pictures import map_examples
from slempose.pose.training.networks.box_loss import box_loss
from slempose.pose.training.networks.descent import Schedule, descend
from slempose.pose.training.networks.scenes import PackedScene, SceneAugmentation, SceneView
from slempose.pose.training.networks.starts import imagenet_weights
from slempose.pose.training.networks.trainable import TrainableGraph
from slempose.pose.training.networks.views import outline_of
from slempose.pose.training.options import NetworkOptions
from slempose.pose.training.run import TrainingRun
from slempose.pose.training.subjects import extent_of, look_at

BATCH, VIEW = 16, 256

_SUBJECT_SIDE, _LEAST_AREA = 56, 160**2  # in the locator's pixels; the first is that of a small subject
_ZOOM = 1.5
_THRESHOLD = 0.25  # low, since the pose network checks each box
_FIRST_GUESS = (-3, 0, 0.5, 0, 0.5)  # nobody, and an upright box


def scenes_of(examples: Sequence[Example], known: Sequence[Scene], *, people: bool) -> list[Scene]:
    """The data sets' own scenes, and one for each other picture. Not all people in a picture get labelled."""
    boxes = defaultdict(list)
    for example in examples:
        boxes[example.image, example.frame].append(extent_of(example, people=people))
    scenes = {
        (image, frame): Scene(image=image, frame=frame, extents=np.array(extents), complete=not people)
        for (image, frame), extents in boxes.items()
    }
    for scene in known:
        own = scenes.get((scene.image, scene.frame))
        if own is None or people or scene.unjointed or not scene.complete:
            scenes[scene.image, scene.frame] = scene
    return list(scenes.values())


def train_locator(
    start: NetworkLocator,
    scenes: Sequence[Scene],
    examples: Sequence[Example],
    options: NetworkOptions,
    run: TrainingRun,
) -> NetworkLocator:
    """Pictures are resized so that the smaller subjects are just large enough for it."""
    pixels = dict(map_examples(lambda row, image: image.shape[0] * image.shape[1], scenes))
    shares = [side / np.sqrt(pixels[row]) for row, each in enumerate(scenes) for side in _sides(each)]
    area = float(np.clip((_SUBJECT_SIDE / np.quantile(shares, 0.1)) ** 2, _LEAST_AREA, MOST_AREA))
    joints = defaultdict(list)
    for example in examples:
        joints[example.image, example.frame].append(example.points(list(example.joints)))

    def pack(row: int, image: Rgb) -> PackedScene:
        scene = scenes[row]
        outlines = [
            outline_of(box, _joints_in(box, joints[scene.image, scene.frame])) for box in scene.extents
        ]
        return PackedScene.of(image, outlines, scene.complete, area)

    packed = look_at(scenes, pack, "reading scenes")
    weights = np.array([1 if len(each.extents) else 0.3 for each in scenes])
    augmentation = SceneAugmentation(size=VIEW, rotation=options.rotation, zoom=_ZOOM)
    graph = fit_boxes(start.network.graph, packed, weights, augmentation, options.locator_steps, run)
    return NetworkLocator(Runner(graph), area, _THRESHOLD)


def from_imagenet(name: str, run: TrainingRun) -> Graph:
    graph = mobilenet_boxes(
        imagenet_weights(name, "MobileNetV3-Large", run.random("locator's weights")), VIEW
    )
    filters, biases = graph[BOXES].weights
    filters *= 0.1
    biases[:] = _FIRST_GUESS
    return graph


def fit_boxes(
    start: Graph,
    scenes: Sequence[PackedScene],
    weights: NDArray[np.float64],
    augmentation: SceneAugmentation,
    steps: int,
    run: TrainingRun,
) -> Graph:
    def batch(random: np.random.Generator) -> tuple[Floats, list[SceneView]]:
        pairs = random.choice(len(scenes), (BATCH, 2), p=weights / weights.sum())
        views = [augmentation.view([scenes[row] for row in pair], random) for pair in pairs]
        return network_input([each.pixels for each in views]), views

    def loss(random: np.random.Generator) -> dict[str, Tensor]:
        inputs, views = batch(random)
        return box_loss(network(inputs)[0], views)

    random = run.random("locator's start")
    network = TrainableGraph(start, np.concatenate([batch(random)[0] for _ in range(3)]), MOBILENET_STEM)
    descend("locator", network, loss, Schedule(steps=steps), run)
    return network.graph().rounded()


def _sides(scene: Scene) -> NDArray[np.float64]:
    return (scene.extents[:, 2:] - scene.extents[:, :2]).max(axis=1, initial=1)


def _joints_in(box: NDArray[np.float64], poses: Sequence[NDArray[np.float64]]) -> NDArray[np.float64]:
    """Those of the pose that fills the box best."""
    misfits = [np.abs(np.concatenate([each.min(axis=0), each.max(axis=0)]) - box).max() for each in poses]
    fits = misfits and min(misfits) < 0.3 * (box[2:] - box[:2]).max()
    return poses[int(np.argmin(misfits))] if fits else np.empty((0, 2))
