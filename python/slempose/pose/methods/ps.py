"""Dense pictorial structures (Felzenszwalb and Huttenlocher, IJCV 2005), with HOG limb detectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.pose.examples import Example
from slempose.pose.limbs.grid import labelled_sticks
from slempose.pose.limbs.model import LimbModel, Structure, TermWeights
from slempose.pose.limbs.prior import LimbPrior
from slempose.pose.limbs.templates import Templates
from slempose.pose.limbs.windows import HOG, Cells
from slempose.pose.training.options import MethodOptions, option
from slempose.pose.training.run import TrainingRun


@dataclass(frozen=True, kw_only=True)
class PsOptions(MethodOptions):
    rivals: int = option(16, "Wrong windows that each true limb must beat.", least=1, most=256)
    cost: float = option(0.004, "The weight of each margin violation: an SVM's C.", above=0, most=1e6)


class PictorialStructures(LimbModel):
    """Six rigid limbs, found by HOG templates at 24 rotations and joined by springs."""

    method = "ps"
    options_class = PsOptions

    def __init__(self, templates: Templates, structure: Structure) -> None:
        self._templates = templates
        self.structure = structure

    def score_states(self, crop: Rgb) -> Cells:
        return self._templates.score(crop)

    @classmethod
    def fit_detectors(cls, training: Sequence[Example], options: PsOptions, run: TrainingRun) -> Self:
        prior = LimbPrior.fit(labelled_sticks(training))
        templates = Templates.fit(training, HOG, run, rivals=options.rivals, cost=options.cost)
        return cls(templates, Structure(prior, TermWeights()))

    def state(self) -> State:
        return {"templates": self._templates.state(), "structure": self.structure.state()}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        return cls(
            Templates.from_state(stored.section("templates"), HOG),
            Structure.from_state(stored.section("structure")),
        )


MODEL = PictorialStructures
