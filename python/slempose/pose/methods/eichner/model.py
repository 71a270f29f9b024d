"""Parsing with edge and colour templates, twice: the first parse refines the colours of the second."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.pose.examples import Example
from slempose.pose.limbs.grid import labelled_sticks
from slempose.pose.limbs.model import MarginalLimbModel, Structure, TermWeights
from slempose.pose.limbs.prior import LimbPrior
from slempose.pose.limbs.templates import Templates
from slempose.pose.limbs.windows import CELL, CROP_SIDE, CellDescriptor, Cells, Pixels, crop_subject
from slempose.pose.methods.eichner.appearance import (
    KINDS,
    AppearanceModel,
    Bins,
    colour_bins,
    histograms,
    part_masks,
    posteriors,
)
from slempose.pose.training.options import MethodOptions, option
from slempose.pose.training.run import TrainingRun
from slempose.pose.training.subjects import look_at

_HALF_STRENGTH = 24.0
"""The gradient at which the soft edge map is half on."""
_TRANSFER_SUBJECTS = 500
_FIRST_GUESS_SHARE = 0.7


def _cell_means(maps: Pixels, cell: int) -> Cells:
    size = (maps.shape[1] // cell, maps.shape[0] // cell)
    return cv2.resize(maps, size, interpolation=cv2.INTER_AREA).astype(np.float32) / 255


def _describe(maps: Pixels) -> Cells:
    """For each cell, the edge strength of its four quarters, then the mean of each colour posterior."""
    quarters = _cell_means(cv2.extractChannel(maps, 0), CELL // 2)
    edges = [quarters[y::2, x::2] for y in (0, 1) for x in (0, 1)]
    return np.dstack([*edges, _cell_means(maps, CELL)[..., 1:]])


_EDGES_AND_COLOURS = CellDescriptor(
    _describe,
    border=0,
    mirror_channels=[1, 0, 3, 2, *range(4, 4 + KINDS)],
    turn_channels=[3, 2, 1, 0, *range(4, 4 + KINDS)],
)


@dataclass(frozen=True)
class _CropMaps:
    """What is known of one crop before it is parsed."""

    edges: Pixels
    bins: Bins

    @classmethod
    def of(cls, crop: Rgb, appearance: AppearanceModel) -> Self:
        smooth = cv2.GaussianBlur(crop, (0, 0), 1.0)
        dx, dy = (cv2.Sobel(smooth, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
        strength = np.sqrt(cv2.transform(dx * dx + dy * dy, np.full((1, 3), 1 / 3)))
        inside = cv2.resize(appearance.foreground(crop), crop.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        return cls(
            (255 * strength / (strength + _HALF_STRENGTH) * inside).astype(np.uint8), colour_bins(crop)
        )

    def with_colours(self, colours: Pixels) -> Pixels:
        return np.dstack([self.edges, cv2.resize(colours, (CROP_SIDE, CROP_SIDE))])

    def with_guessed_colours(self, appearance: AppearanceModel) -> Pixels:
        return self.with_colours(posteriors(self.bins, appearance.guess(self.bins), appearance.places))


@dataclass(frozen=True, kw_only=True)
class EichnerOptions(MethodOptions):
    subjects: int = option(2000, "The most subjects that the templates learn from.", least=1)


class Eichner(MarginalLimbModel):
    """Edge templates inside a GrabCut foreground, with colour models transferred between parts."""

    method = "eichner"
    options_class = EichnerOptions

    def __init__(self, appearance: AppearanceModel, templates: Templates, structure: Structure) -> None:
        self._appearance = appearance
        self._templates = templates
        self.structure = structure

    def score_states(self, crop: Rgb) -> Cells:
        maps = _CropMaps.of(crop, self._appearance)
        first = self._templates.score(maps.with_guessed_colours(self._appearance))
        found = histograms(maps.bins, part_masks(self.mean_sticks(*self.decode(first))))
        colours = _FIRST_GUESS_SHARE * self._appearance.guess(maps.bins) + (1 - _FIRST_GUESS_SHARE) * found
        return self._templates.score(
            maps.with_colours(posteriors(maps.bins, colours, self._appearance.places))
        )

    @classmethod
    def fit_detectors(cls, training: Sequence[Example], options: EichnerOptions, run: TrainingRun) -> Self:
        sticks = labelled_sticks(training)
        order = run.random("subjects").permutation(len(training))

        def fit_appearance() -> State:
            few = [training[i] for i in order[:_TRANSFER_SUBJECTS]]
            bins = look_at(few, lambda row, image: colour_bins(crop_subject(image, few[row].box)), "colours")
            return AppearanceModel.fit(AppearanceModel.fit_places(sticks), bins, labelled_sticks(few)).state()

        appearance = AppearanceModel.from_state(run.stage("appearance", fit_appearance))
        templates = Templates.fit(
            [training[i] for i in order[: options.subjects]],
            _EDGES_AND_COLOURS,
            run,
            rivals=16,
            cost=0.004,
            prepare=lambda crop: _CropMaps.of(crop, appearance).with_guessed_colours(appearance),
        )
        return cls(appearance, templates, Structure(LimbPrior.fit(sticks), TermWeights()))

    def state(self) -> State:
        return {
            "appearance": self._appearance.state(),
            "templates": self._templates.state(),
            "structure": self.structure.state(),
        }

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        return cls(
            AppearanceModel.from_state(stored.section("appearance")),
            Templates.from_state(stored.section("templates"), _EDGES_AND_COLOURS),
            Structure.from_state(stored.section("structure")),
        )
