"""Part scores from a head on a frozen vision transformer, decoded by the tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from slempose.backbones.graph import Floats, Graph
from slempose.backbones.spec import NetworkSpec
from slempose.errors import InputError, needing_extra
from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.pose.examples import Example
from slempose.pose.heatmaps.springs import ANY_WAY
from slempose.pose.networks import version_one
from slempose.pose.networks.decoder import Decoder
from slempose.pose.networks.frozen import load_backbone
from slempose.pose.networks.model import HeatMapModel
from slempose.pose.training.options import NetworkOptions, option
from slempose.pose.training.run import TrainingRun

TOKENS = 19

_VIEWS_PER_SAMPLE = 2, 24
_ENOUGH_VIEWS, _ENOUGH_IF_TURNING, _MOST_VIEWS = 720, 2400, 8000
_STEPS_PER_VIEW, _LEAST_STEPS = 0.35, 400


@dataclass(frozen=True, kw_only=True)
class DeepOptions(NetworkOptions):
    backbone: str = option("facebook/dinov2-small", "A vision transformer's Hub name or folder.")
    views: int = option(0, "Crops that the backbone describes, 0.55 MB each; 0 suits the labels.", least=0)
    steps: int = option(0, "Steps of training the head; 0 suits the views.", least=0)


class DeepModel(HeatMapModel):
    """A small head on frozen DINOv2: slow, but the choice for a few dozen labels."""

    method = "deep"
    options_class = DeepOptions

    def __init__(self, decoder: Decoder, graph: Graph, size: int, backbone: NetworkSpec) -> None:
        super().__init__(decoder, graph, size)
        self.backbone = backbone

    def network_input(self, crops: Sequence[Rgb]) -> Floats:
        tokens = np.array([load_backbone(self.backbone).layered_tokens(each) for each in crops])
        features, side = self.network.graph.input
        if tokens.shape[1:] != (side, side, features):
            raise InputError(f"the model is damaged: its head does not fit {self.backbone.name}")
        return tokens

    @classmethod
    def fit(
        cls,
        training: Sequence[Example],
        validation: Sequence[Example],
        options: DeepOptions,
        run: TrainingRun,
    ) -> Self:
        with needing_extra("cnn", "training deep"):
            from slempose.pose.training.networks import heads
            from slempose.pose.training.networks.training_set import TrainingSet

        backbone = load_backbone(NetworkSpec.find(options.backbone))
        size, views = TOKENS * backbone.patch, options.views or _usual_views(len(training), options.rotation)
        heads.check_room(backbone, size, views, run)
        data = TrainingSet.prepare(training, options, run, size)
        steps = options.steps or max(round(_STEPS_PER_VIEW * views), _LEAST_STEPS)
        graph = heads.train_head(backbone, data, views, steps, run)
        return cls(data.decoder(heads.SUBCELLS * TOKENS), graph, size, backbone.spec).with_locator(
            data.locator
        )

    def state(self) -> State:
        parts = {"decoder": self.decoder.state(), "graph": self.network.graph.state()}
        return parts | {"size": self.size, "backbone": self.backbone.state()}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        with needing_extra("cnn", "the model deep"):
            import torch  # noqa: F401  (so that its absence is told now, not at the first picture)
        size = stored.value("size", int)
        stored.check(32 <= size <= 2048, "its crop's size is out of range")
        if "anatomy" in stored:
            decoder, network = Decoder.from_state(stored.section("anatomy")), stored.section("network")
            graph = version_one.deep_graph(network.section("head"), len(decoder.skeleton.names))
            spec = NetworkSpec(network.value("backbone", str), checksum=network.value("checksum", str))
            return cls(decoder, graph, size, spec)
        decoder, graph = (
            Decoder.from_state(stored.section("decoder")),
            Graph.from_state(stored.section("graph")),
        )
        return cls(decoder, graph, size, NetworkSpec.from_state(stored.section("backbone")))


def _usual_views(subjects: int, rotation: float) -> int:
    fewest, most = (count * subjects for count in _VIEWS_PER_SAMPLE)
    enough = _ENOUGH_IF_TURNING if rotation >= ANY_WAY else _ENOUGH_VIEWS
    return min(max(fewest, enough), most, _MOST_VIEWS)


MODEL = DeepModel
