"""Dense pictorial structures (Felzenszwalb and Huttenlocher, IJCV 2005), with HOG limb detectors."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from slempose.errors import InputError
from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.pose.examples import Example
from slempose.pose.limbs.grid import labelled_sticks
from slempose.pose.limbs.model import LimbModel, Structure, Weights
from slempose.pose.limbs.prior import LimbPrior
from slempose.pose.limbs.templates import Templates
from slempose.pose.limbs.windows import HOG, Cells
from slempose.pose.run import TrainingRun


@dataclass(frozen=True, kw_only=True)
class Options:
    rivals: int = field(default=16, metadata={"help": "Wrong windows that each true limb must beat."})
    cost: float = field(default=0.004, metadata={"help": "The SVM's C; lower is more regularised."})

    def __post_init__(self) -> None:
        if not 1 <= self.rivals <= 256 or not 0 < self.cost < 1e6:
            raise InputError("rivals must be from 1 to 256, and cost must be positive")


class PictorialStructures(LimbModel):
    """Six rigid limbs, found by HOG templates at 24 rotations and joined by springs."""

    method = "ps"
    _options = Options

    def __init__(self, templates: Templates, structure: Structure) -> None:
        self._templates = templates
        self._structure = structure

    def _score(self, crop: Rgb) -> Cells:
        return self._templates.score(crop)

    @classmethod
    def _fit(
        cls, training: Sequence[Example], validation: Sequence[Example], options: Options, run: TrainingRun
    ) -> Self:
        prior = LimbPrior.fit(labelled_sticks(training))
        templates = Templates.fit(training, HOG, run, rivals=options.rivals, cost=options.cost)
        model = cls(templates, Structure(prior, Weights()))
        model._tune_weights(validation, run)
        return model

    def _state(self) -> State:
        return {"templates": self._templates.state(), "structure": self._structure.state()}

    @classmethod
    def _from_state(cls, stored: Stored) -> Self:
        return cls(
            Templates.from_state(stored.section("templates"), HOG),
            Structure.from_state(stored.section("structure")),
        )


MODEL = PictorialStructures
