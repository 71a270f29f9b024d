"""Part scores from a frozen vision transformer, decoded by the tree."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from slempose.backbones.loading import NetworkSpec
from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.pose.examples import Example
from slempose.pose.heatmaps.springs import ANY_WAY
from slempose.pose.model import PoseModel
from slempose.pose.networks import needing_pytorch
from slempose.pose.networks.lessons import Anatomy, Lessons, NetworkOptions
from slempose.pose.networks.model import HeatMapModel
from slempose.pose.registry import load_model
from slempose.pose.training.options import option
from slempose.pose.training.run import TrainingRun

if TYPE_CHECKING:
    from slempose.pose.networks.frozen import FrozenNetwork

_VIEWS_PER_PATCH = 2, 12
_ENOUGH_VIEWS, _ENOUGH_IF_TURNING, _MOST_VIEWS = 720, 2400, 8000
_STEPS_PER_VIEW, _LEAST_STEPS = 0.35, 400


@dataclass(frozen=True, kw_only=True)
class DeepOptions(NetworkOptions):
    backbone: str = option("facebook/dinov2-small", "A vision transformer's Hub name or folder.")
    views: int = option(0, "Crops that the backbone describes, 0.55 MB each; 0 suits the labels.", least=0)
    steps: int = option(0, "Steps of training the head; 0 suits the views.", least=0)


class DeepModel(HeatMapModel):
    """A small head on frozen DINOv2: the most accurate, and the choice for a few hundred labels."""

    method = "deep"
    options_class = DeepOptions

    def __init__(self, anatomy: Anatomy, size: int, network: "FrozenNetwork") -> None:
        super().__init__(anatomy, size)
        self._network = network

    def _logits(self, pixels: Rgb) -> NDArray[np.float32]:
        return self._network(pixels)

    def locate(self, image: Rgb) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return _finder().locate(image) if self.box_kind == "torso" else super().locate(image)

    @classmethod
    def fit(
        cls,
        training: Sequence[Example],
        validation: Sequence[Example],
        options: DeepOptions,
        run: TrainingRun,
    ) -> Self:
        with needing_pytorch("training deep"):
            from slempose.pose.networks import frozen

            backbone = NetworkSpec.find(options.backbone).name
            size = frozen.TOKENS * frozen.load_backbone(backbone).patch
        lessons = Lessons.prepare(training, options, run, size, frozen.CELLS)
        views = options.views or _usual_views(len(lessons.patches), options.rotation)
        steps = options.steps or max(round(_STEPS_PER_VIEW * views), _LEAST_STEPS)
        return cls(lessons.anatomy, size, frozen.FrozenNetwork.train(backbone, lessons, views, steps, run))

    def state(self) -> State:
        return {"anatomy": self._anatomy.state(), "size": self._size, "network": self._network.state()}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        with needing_pytorch("the model deep"):
            from slempose.pose.networks.frozen import FrozenNetwork
        anatomy, size = Anatomy.from_state(stored.section("anatomy")), stored.value("size", int)
        stored.check(32 <= size <= 2048, "its crop's size is out of range")
        return cls(
            anatomy, size, FrozenNetwork.from_state(stored.section("network"), len(anatomy.skeleton.names))
        )


def _usual_views(patches: int, rotation: float) -> int:
    fewest, most = (count * patches for count in _VIEWS_PER_PATCH)
    enough = _ENOUGH_IF_TURNING if rotation >= ANY_WAY else _ENOUGH_VIEWS
    return min(max(fewest, enough), most, _MOST_VIEWS)


@functools.cache
def _finder() -> PoseModel:
    """It checks the detector's boxes sooner, and has learnt what is not a person."""
    return load_model("fast")


MODEL = DeepModel
