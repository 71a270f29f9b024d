"""Part scores from a small fine-tuned network that ONNX Runtime runs, decoded by the tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from slempose.backbones.graph import Floats, Graph
from slempose.backbones.runner import network_input
from slempose.errors import InputError, needing_extra
from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.pose.examples import Example
from slempose.pose.networks import version_one
from slempose.pose.networks.decoder import Decoder
from slempose.pose.networks.model import HeatMapModel
from slempose.pose.registry import bundled_models, load_model
from slempose.pose.training.options import NetworkOptions, option
from slempose.pose.training.run import TrainingRun


@dataclass(frozen=True, kw_only=True)
class FastOptions(NetworkOptions):
    start: str = option("fast", "A fast model to fine-tune, or a ResNet-18 such as timm/resnet18.a1_in1k.")
    steps: int = option(700, "Steps of training, with 32 views each.", least=1)


class FastModel(HeatMapModel):
    """A fine-tuned ResNet-18 that runs without PyTorch: the default, and the choice for hours of video."""

    method = "fast"
    options_class = FastOptions

    def __init__(self, decoder: Decoder, graph: Graph) -> None:
        if graph.input.channels != 3:
            raise ValueError("its network does not take pictures")
        super().__init__(decoder, graph, graph.input.side)

    def network_input(self, crops: Sequence[Rgb]) -> Floats:
        return network_input(crops)

    @classmethod
    def fit(
        cls,
        training: Sequence[Example],
        validation: Sequence[Example],
        options: FastOptions,
        run: TrainingRun,
    ) -> Self:
        with needing_extra("cnn", "training fast"):
            from slempose.pose.training.networks import fine_tuning
            from slempose.pose.training.networks.training_set import TrainingSet

        path, earlier = Path(options.start), None
        if options.start in bundled_models() or path.is_file() or path.suffix == ".model":
            if not isinstance(earlier := load_model(options.start), FastModel):
                raise InputError(f"fast cannot start from {options.start}, which is a {earlier.method} model")
            graph, names = earlier.network.graph, earlier.skeleton.names
        else:
            graph, names = fine_tuning.from_imagenet(options.start, run), ()
        data = TrainingSet.prepare(training, options, run, graph.input.side, earlier)
        model = cls(
            data.decoder(graph.input.side // 4), fine_tuning.fine_tune(graph, names, data, options.steps, run)
        )
        return model.with_locator(data.locator)

    def state(self) -> State:
        return {"decoder": self.decoder.state(), "graph": self.network.graph.state()}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        if "anatomy" in stored:
            decoder = Decoder.from_state(stored.section("anatomy"))
            return cls(
                decoder, version_one.fast_graph(stored.section("network"), len(decoder.skeleton.names))
            )
        return cls(Decoder.from_state(stored.section("decoder")), Graph.from_state(stored.section("graph")))


MODEL = FastModel
