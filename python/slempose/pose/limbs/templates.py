"""Linear limb detectors over any descriptor, trained to rank each true limb above its rivals."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from slempose._core.hog import filter_responses
from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.learning.ranking import TemplateRanker
from slempose.pose.examples import Example
from slempose.pose.limbs.samples import sample_windows
from slempose.pose.limbs.windows import WINDOWS, CellDescriptor, Cells, LimbWindow, Pixels, score_limbs
from slempose.pose.training.run import TrainingRun


class LinearDetector:
    def __init__(self, template: Cells, window: LimbWindow, descriptor: CellDescriptor) -> None:
        self.template = template
        upright = np.stack([template, descriptor.mirrored(template)][: len(window.parts)])
        self._filters = [np.ascontiguousarray(each) for each in (upright, descriptor.turned(upright))]

    def respond(self, cells: Cells, turned: bool) -> Cells:
        return filter_responses(cells, self._filters[turned])


class Templates:
    """One template for each of WINDOWS."""

    def __init__(self, templates: Sequence[Cells], descriptor: CellDescriptor) -> None:
        self._descriptor = descriptor
        self._detectors = [LinearDetector(*each, descriptor) for each in zip(templates, WINDOWS, strict=True)]

    @classmethod
    def fit(
        cls,
        examples: Sequence[Example],
        descriptor: CellDescriptor,
        run: TrainingRun,
        *,
        rivals: int,
        cost: float,
        prepare: Callable[[Rgb], Pixels] = lambda crop: crop,
    ) -> Self:
        def solve() -> State:
            rankers = [TemplateRanker(shape, cost) for shape in _shapes(descriptor)]
            for number, windows in sample_windows(examples, descriptor, run, rivals=rivals, prepare=prepare):
                rankers[number].add(windows)
            return {str(number): each.solve(run.random("templates")) for number, each in enumerate(rankers)}

        return cls.from_state(run.stage("templates", solve), descriptor)

    def score(self, crop: Pixels) -> Cells:
        return score_limbs(crop, self._detectors, self._descriptor)

    def state(self) -> State:
        return {str(number): detector.template for number, detector in enumerate(self._detectors)}

    @classmethod
    def from_state(cls, stored: Stored, descriptor: CellDescriptor) -> Self:
        shapes = enumerate(_shapes(descriptor))
        return cls([stored.array(str(i), shape, within=(-1e3, 1e3)) for i, shape in shapes], descriptor)


def _shapes(descriptor: CellDescriptor) -> list[tuple[int, int, int]]:
    return [(window.rows, window.columns, len(descriptor.mirror_channels)) for window in WINDOWS]
