"""The model, and the outline of its training."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from slempose.inference import GridResult, max_product
from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.pose.arms import halves as arms
from slempose.pose.arms.halves import Floats, Singles
from slempose.pose.estimates import Estimate
from slempose.pose.examples import Example
from slempose.pose.explanation.workings import Workings, placement_of
from slempose.pose.methods.yang_ramanan import parts
from slempose.pose.methods.yang_ramanan.features import GRID, describe
from slempose.pose.methods.yang_ramanan.mining import Positive, read_negatives, train_round
from slempose.pose.methods.yang_ramanan.mixtures import Integers, Mixtures
from slempose.pose.methods.yang_ramanan.parts import JOINT_PARTS, NECK, PARENTS
from slempose.pose.model import PoseModel
from slempose.pose.training.options import MethodOptions, option
from slempose.pose.training.run import TrainingRun
from slempose.pose.training.subjects import look_at
from slempose.pose.training.validation import measure

_LEVELS = np.log(2) / 10 * np.arange(-3, 4)
_NECK_REACH = 0.45  # From the top of the box, in its widths.
_RIVAL_CELLS = 2.5
_LARGEST_LEVEL = 0.7


@dataclass(frozen=True, kw_only=True)
class YangRamananOptions(MethodOptions):
    types: int = option(6, "The number of filters for each part.", least=1, most=64)
    rounds: int = option(2, "Rounds of placing the true parts and mining.", least=1)
    cost: float = option(0.002, "The weight of each margin violation: an SVM's C.", above=0, most=1e6)


class YangRamanan(PoseModel):
    """A tree of eighteen small parts, each one of a few types, trained against pictures without people."""

    method = "yang-ramanan"
    options_class = YangRamananOptions
    needs_negatives = True

    def __init__(self, mixtures: Mixtures) -> None:
        self.mixtures = mixtures

    def estimate(self, image: Rgb, box: Floats) -> Estimate:
        crop, box = arms.cut_out(image, box)
        level, scores, pose = self._search(crop.image, box)
        assert pose.max_marginals is not None
        beliefs = pose.max_marginals[JOINT_PARTS].max(axis=1)
        cells, margins = zip(*map(refined_peak, beliefs, pose.points[JOINT_PARTS]), strict=True)
        responses = scores[range(parts.PARTS), *pose.states.T]
        cues = (
            margins,
            responses[JOINT_PARTS],
            responses[np.take(PARENTS, JOINT_PARTS)],
            pose.score,
            abs(level),
        )
        points = arms.in_image(GRID.from_cells(np.array(cells), level), box)
        # Training puts people above 1, and pictures without them below -1.
        presence = float(np.clip(pose.score + 1, 0, 1))
        evidence = np.column_stack(np.broadcast_arrays(*cues))
        return Estimate(crop.to_image(points), evidence, trust=presence)

    def workings(self, image: Rgb, box: Floats) -> Workings:
        crop, box = arms.cut_out(image, box)
        level, scores, pose = self._search(crop.image, box)
        assert pose.max_marginals is not None
        placement = placement_of(
            lambda cells: crop.to_image(arms.in_image(GRID.from_cells(cells, level), box))
        )
        return Workings(
            scores=dict(zip(parts.NAMES, scores, strict=True)),
            max_marginals=dict(zip(parts.NAMES, pose.max_marginals, strict=True)),
            placements=dict.fromkeys(parts.NAMES, placement),
        )

    def _search(self, image: Rgb, box: Floats) -> tuple[float, Singles, GridResult]:
        """The level with the best pose, its scores, and that pose."""
        edges = self.mixtures.edges
        pyramid = ((level, self._scores(image, box, level)) for level in _LEVELS)
        level, scores = max(pyramid, key=lambda each: max_product(each[1], PARENTS, edges).score)
        return level, scores, max_product(scores, PARENTS, edges, max_marginals=True)

    def _scores(self, image: Rgb, box: Floats, level: float) -> Singles:
        """Filter responses, with the neck held near the box so that the pose is this person's."""
        scores = self.mixtures.respond(describe(image, box, level))
        places = GRID.from_cells(np.indices(GRID.shape[::-1]).T, level)
        scores[NECK][:, np.linalg.norm(places, axis=-1) > _NECK_REACH] = -np.inf
        return scores

    @classmethod
    def fit(
        cls,
        training: Sequence[Example],
        validation: Sequence[Example],
        options: YangRamananOptions,
        run: TrainingRun,
    ) -> Self:
        examples, held_out = arms.enough_to_cluster(training, validation, options.types, "types")
        untrained, positives = _positives(examples, options.types, run.random("types"))
        negatives = read_negatives(run.negatives)

        def one_round(number: int, previous: Mixtures | None) -> State:
            random = run.random(f"round {number}")
            mixtures, mined = train_round(untrained, previous, positives, negatives, options.cost, random)
            figures = arms.validation_figures(measure(cls(mixtures), held_out)[1])
            run.report(f"round {number} of {options.rounds}: {mined} hard negatives; {figures}")
            return mixtures.state()

        mixtures = None
        for number in range(1, options.rounds + 1):
            mixtures = Mixtures.from_state(run.stage(f"round-{number}", partial(one_round, number, mixtures)))
        assert mixtures is not None
        return cls(mixtures)

    def state(self) -> State:
        return self.mixtures.state()

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        return cls(Mixtures.from_state(stored))


def refined_peak(belief: Singles, cell: Integers) -> tuple[Floats, float]:
    """The peak of a part's max-marginals between cells, and a measure of its lead over distant cells."""
    x, y = cell
    padded = np.pad(belief, 1, constant_values=-np.inf)
    before, at, after = np.array([padded[y + 1, x : x + 3], padded[y : y + 3, x + 1]], float).T
    with np.errstate(invalid="ignore", divide="ignore"):
        shift = np.nan_to_num((after - before) / (2 * (2 * at - before - after))).clip(-0.5, 0.5)
    rows, cols = np.indices(belief.shape)
    rival = belief[np.hypot(cols - x, rows - y) > _RIVAL_CELLS].max()
    return cell + shift, math.sqrt(np.clip(belief[y, x] - rival, 0, 10))


def _positives(
    examples: Sequence[Example], type_count: int, random: np.random.Generator
) -> tuple[Mixtures, list[Positive]]:
    """Each person and their mirror image, on the level of their size; and empty weights that fit them."""
    points = np.array([arms.in_box(parts.labelled_parts(each), each.box) for each in examples])
    points = np.concatenate([points, points[:, parts.MIRROR_ORDER] * (-1, 1)])
    levels = parts.body_levels(points).clip(-_LARGEST_LEVEL, _LARGEST_LEVEL)
    # A ring of cells stays free, for the parts to move in.
    cells = GRID.to_cells(points, levels[:, None, None]).clip(1, np.array(GRID.shape[::-1]) - 2)
    types = parts.cluster_types(cells, type_count, random)
    crops = look_at(examples, lambda row, image: arms.cut_out(image, examples[row].box), "reading pictures")
    views = [(crop.image, box, mirrored) for mirrored in (False, True) for crop, box in crops]
    positives = [Positive(*view, *labels) for view, *labels in zip(views, levels, cells, types, strict=True)]
    return Mixtures.untrained(cells, types), positives
