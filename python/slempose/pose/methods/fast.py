"""Part scores from a small fine-tuned network that OpenCV runs, decoded by the tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError
from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.pose.examples import Example
from slempose.pose.networks import needing_pytorch, wiring
from slempose.pose.networks.compact import CompactNetwork
from slempose.pose.networks.lessons import Anatomy, Lessons, NetworkOptions
from slempose.pose.networks.model import HeatMapModel
from slempose.pose.registry import bundled_models, load_model
from slempose.pose.training.options import option
from slempose.pose.training.run import TrainingRun


@dataclass(frozen=True, kw_only=True)
class FastOptions(NetworkOptions):
    start: str = option("fast", "A fast model to fine-tune, or a ResNet-18 such as timm/resnet18.a1_in1k.")
    steps: int = option(2000, "Steps of training, with 24 views each.", least=1)


class FastModel(HeatMapModel):
    """A fine-tuned ResNet-18 that runs without PyTorch: the default, and the choice for hours of video."""

    method = "fast"
    options_class = FastOptions
    takes_negatives = True

    def __init__(self, anatomy: Anatomy, network: CompactNetwork) -> None:
        super().__init__(anatomy, wiring.SIZE)
        self._network = network

    def _logits(self, pixels: Rgb) -> NDArray[np.float32]:
        return self._network(pixels)

    @classmethod
    def fit(
        cls,
        training: Sequence[Example],
        validation: Sequence[Example],
        options: FastOptions,
        run: TrainingRun,
    ) -> Self:
        with needing_pytorch("training fast"):
            from slempose.pose.networks import fine_tuning

        start: fine_tuning.Start
        path = Path(options.start)
        if options.start in bundled_models() or path.is_file() or path.suffix == ".model":
            earlier = load_model(options.start)
            if not isinstance(earlier, FastModel):
                raise InputError(f"fast cannot start from {options.start}, which is a {earlier.method} model")
            start = fine_tuning.Earlier(earlier._network, earlier.skeleton.names)
        else:
            start = fine_tuning.imagenet_weights(options.start)
        lessons = Lessons.prepare(training, options, run, wiring.SIZE, wiring.CELLS)
        return cls(lessons.anatomy, fine_tuning.fine_tune(start, lessons, options.steps, run))

    def state(self) -> State:
        return {"anatomy": self._anatomy.state(), "network": self._network.state()}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        anatomy = Anatomy.from_state(stored.section("anatomy"))
        return cls(anatomy, CompactNetwork.from_state(stored.section("network"), len(anatomy.skeleton.names)))


MODEL = FastModel
