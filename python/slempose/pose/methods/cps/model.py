"""Cascaded pictorial structures (Sapp, Toshev and Taskar, ECCV 2010)."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from slempose.errors import InputError
from slempose.inference import ListResult
from slempose.io.archive import State, Stored
from slempose.io.boxes import check_boxes
from slempose.io.images import ImageLike, Rgb, read_image
from slempose.pose.boxes import BoxKind
from slempose.pose.cascade.channels import Channels
from slempose.pose.cascade.detectors import HAND_DISTANCES, Responses
from slempose.pose.cascade.levels import ALPHA_RANGE, COVERED, GRIDS, Survivors, to_sticks
from slempose.pose.cascade.pruner import Pruner
from slempose.pose.estimates import Estimate
from slempose.pose.examples import Example
from slempose.pose.explanation.workings import Workings, placement_of
from slempose.pose.limbs import grid
from slempose.pose.limbs.grid import ANGLES, PARTS, SIDE, Array
from slempose.pose.limbs.model import stick_estimate
from slempose.pose.limbs.prior import LENGTH_RANGE, LimbPrior
from slempose.pose.limbs.survivors import CascadeLevel
from slempose.pose.methods.cps.cliques import Cliques, surviving_pairs
from slempose.pose.methods.cps.training import FEWEST_SUBJECTS, CpsOptions, CpsTrainer
from slempose.pose.model import PoseModel
from slempose.pose.skeleton import STICKS
from slempose.pose.training.run import TrainingRun

_BELIEF_SHARPNESS = 2.5
_NEARBY_CELLS = 5.0
_HAND_GAIN = 4.0
_LENGTH_SPREAD = 3.5


class CascadedPictorialStructures(PoseModel):
    """Prunes limb states from coarse to fine, then scores pairs of the survivors with boosted trees."""

    method = "cps"
    limb_names = STICKS
    options_class = CpsOptions

    def __init__(self, pruner: Pruner, cliques: Cliques, lengths: Array) -> None:
        self.pruner = pruner
        self.cliques = cliques
        self.lengths = lengths  # (parts, angles): the mean length in cells

    def with_pruning(self, alpha: ArrayLike) -> Self:
        """A copy whose cascade keeps the states that reach `alpha * best + (1 - alpha) * mean`.

        `alpha` is one number, one for each of the six limbs, or (levels, limbs). Higher is quicker, and
        less safe. A level still keeps no more states than it was trained to, and at least its best few.
        """
        low, high = ALPHA_RANGE
        alphas = np.asarray(alpha)
        fits = alphas.shape in ((), (PARTS,), (len(GRIDS), PARTS)) and alphas.dtype.kind in "iuf"
        if not (fits and ((low <= alphas) & (alphas <= high)).all()):
            raise InputError(
                f"alpha must be from {low:g} to {high}: one number, {PARTS}, or {len(GRIDS)} rows of "
                f"{PARTS}, not {alpha!r}"
            )
        rows = np.broadcast_to(alphas, (len(GRIDS), PARTS)).astype(np.float32, order="C")
        cascade, model = self.pruner.cascade, copy.copy(self)
        levels = [replace(level, alphas=own) for level, own in zip(cascade.levels, rows, strict=True)]
        model.pruner = replace(self.pruner, cascade=replace(cascade, levels=levels))
        return model

    def survivors(
        self, image: ImageLike, *, box: ArrayLike | None = None, box_kind: BoxKind | None = None
    ) -> list[CascadeLevel]:
        """The states that each level of the cascade keeps, for the subject in `box` or the clearest one."""
        pixels = read_image(image)
        torso = self._one_box(pixels, box, box_kind)
        return self.levels_in_picture(self.pruner.prune(Channels.of(pixels, torso))[1], torso)

    def draw_cascade(
        self, image: ImageLike, *, box: ArrayLike | None = None, box_kind: BoxKind | None = None
    ) -> Rgb:
        """The "cascade" picture of `explain`, for the subject in `box` or the clearest one."""
        pixels = read_image(image)
        [found] = self.explain(pixels, boxes=[self._one_box(pixels, box, box_kind)])
        return found.draw()["cascade"]

    def estimate(self, image: Rgb, box: Array) -> Estimate:
        responses, levels, pairs = surviving_pairs(self.pruner, Channels.of(image, box))
        return stick_estimate(image, box, *self.read_pose(self.cliques.decode(pairs), levels[-1], responses))

    def workings(self, image: Rgb, box: Array) -> Workings:
        responses, levels, pairs = surviving_pairs(self.pruner, Channels.of(image, box))
        best = self.cliques.decode(pairs)
        assert best.max_marginals is not None
        max_marginals = np.full((PARTS, ANGLES, SIDE, SIDE), -np.inf, np.float32)
        for own, (states, _), values in zip(max_marginals, levels[-1], best.max_marginals, strict=True):
            own[*states.T] = values
        return Workings(
            scores={name: own.on_grid() for name, own in zip(STICKS, responses.whole_parts(), strict=True)},
            max_marginals=dict(zip(STICKS, max_marginals, strict=True)),
            placements=dict.fromkeys(STICKS, grid.placement(box)),
            levels=self.levels_in_picture(levels, box),
        )

    def read_pose(
        self, best: ListResult, survivors: Sequence[Survivors], responses: Responses
    ) -> tuple[Array, Array]:
        """Sticks and their evidence. Each is the belief-weighted mean of those near the best pose's."""
        assert best.max_marginals is not None
        sticks, evidence = np.empty((PARTS, 2, 2)), []
        for part, ((states, _), chosen) in enumerate(zip(survivors, best.states, strict=True)):
            candidates = self._sticks(part, states, responses)
            beliefs = np.exp(_BELIEF_SHARPNESS * (best.max_marginals[part] - best.max_marginals[part].max()))
            gaps = np.linalg.norm(candidates - candidates[chosen], axis=-1)
            weights = beliefs * np.exp(-0.5 * (gaps.max(axis=1) / _NEARBY_CELLS) ** 2)
            sticks[part] = np.average(candidates, axis=0, weights=weights)
            agreement = np.average(np.exp(-0.5 * (gaps / _NEARBY_CELLS) ** 2), axis=0, weights=beliefs)
            evidence.append([*agreement, responses.parts[part].at(states[chosen])])
        detected = [own[-1] for own in evidence]
        cues = np.column_stack([evidence, np.tile([best.score, *detected[:2]], (PARTS, 1))])
        for upper, fore in grid.ARMS:
            sticks[upper, 1] = sticks[fore, 0]
        return sticks, cues

    def _sticks(self, part: int, states: np.ndarray, responses: Responses) -> Array:
        """States have no length. A forearm is stretched towards its likeliest hand."""
        lengths = self.lengths[part, states[:, 0]]
        if part in responses.hands:
            logs = _HAND_GAIN * responses.hand_scores(part, states).clip(-15, 15)
            weights = np.exp(logs - 0.5 * ((HAND_DISTANCES - lengths[:, None]) / _LENGTH_SPREAD) ** 2)
            lengths = weights @ HAND_DISTANCES / weights.sum(axis=1)
        return grid.to_sticks(states, lengths)

    def levels_in_picture(self, levels: Sequence[Sequence[Survivors]], box: Array) -> list[CascadeLevel]:
        finest = grid.placement(box)

        def in_picture(number: int, parts: Sequence[Survivors]) -> CascadeLevel:
            by_name, (angles, height, width) = dict(zip(STICKS, parts, strict=True)), COVERED[number]
            return CascadeLevel(
                grid=tuple(GRIDS[number].tolist()),
                states={name: own.states for name, own in by_name.items()},
                limbs={
                    name: finest.to_image(to_sticks(own.states, number, lengths[own.states[:, 0] * angles]))
                    for (name, own), lengths in zip(by_name.items(), self.lengths, strict=True)
                },
                margins={name: own.margins for name, own in by_name.items()},
                placement=placement_of(lambda cells: finest.to_image((cells + 0.5) * (width, height) - 0.5)),
            )

        return [in_picture(*level) for level in enumerate(levels)]

    def _one_box(self, image: Rgb, box: ArrayLike | None, box_kind: BoxKind | None) -> Array:
        given = self.own_boxes(check_boxes([] if box is None else box, image.shape), box_kind)
        if box is not None and len(given) != 1:
            raise InputError(f"box must be one box, x1, y1, x2, y2, not {len(given)}")
        boxes = self.locate(image)[0] if box is None else given
        if not len(boxes):
            raise InputError("nobody was found in the picture; give a box")
        return boxes[0]

    @classmethod
    def fit(
        cls, training: Sequence[Example], validation: Sequence[Example], options: CpsOptions, run: TrainingRun
    ) -> Self:
        training, validation = grid.with_all_sticks(training, validation, FEWEST_SUBJECTS)
        lengths = LimbPrior.fit(grid.labelled_sticks(training)).lengths
        return cls(*CpsTrainer(training, validation, options, run).fit(), lengths)

    def state(self) -> State:
        return {**self.pruner.state(), "cliques": self.cliques.state(), "lengths": self.lengths}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        lengths = stored.array("lengths", (PARTS, ANGLES), np.float64, within=LENGTH_RANGE)
        return cls(Pruner.from_state(stored), Cliques.from_state(stored.section("cliques")), lengths)
