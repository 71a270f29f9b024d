"""Cascaded pictorial structures (Sapp, Toshev and Taskar, ECCV 2010)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from slempose.errors import InputError
from slempose.inference.lists import ListResult
from slempose.io.archive import State, Stored
from slempose.io.boxes import check_boxes
from slempose.io.images import ImageLike, Rgb, read_image
from slempose.pose.boxes import BoxKind
from slempose.pose.examples import Example
from slempose.pose.limbs import grid
from slempose.pose.limbs.grid import ANGLES, Array
from slempose.pose.limbs.prior import LimbPrior
from slempose.pose.methods.cps.cascade import GRIDS, PARTS, Survivors, to_sticks
from slempose.pose.methods.cps.channels import Appearance
from slempose.pose.methods.cps.cliques import Cliques
from slempose.pose.methods.cps.detectors import HAND_DISTANCES, Responses
from slempose.pose.methods.cps.picture import CascadeLevel, draw_levels
from slempose.pose.methods.cps.pruner import Pruner
from slempose.pose.methods.cps.training import Options, Trainer
from slempose.pose.model import Estimate, PoseModel
from slempose.pose.run import TrainingRun
from slempose.pose.skeleton import STICKS

_BELIEF_SHARPNESS = 2.5
_NEARBY_CELLS = 5.0
_HAND_GAIN = 4.0
_LENGTH_SPREAD = 3.5


class CascadedPictorialStructures(PoseModel):
    """Prunes limb states from coarse to fine, then scores pairs of the survivors with boosted trees."""

    method = "cps"
    limb_names = STICKS
    _options = Options

    def __init__(self, pruner: Pruner, cliques: Cliques, lengths: Array) -> None:
        self._pruner = pruner
        self._cliques = cliques
        self._lengths = lengths  # (parts, angles): the mean length in cells

    def survivors(
        self, image: ImageLike, *, box: ArrayLike | None = None, box_kind: BoxKind | None = None
    ) -> list[CascadeLevel]:
        """The states that each level of the cascade keeps, for the subject in `box` or the clearest one."""
        pixels = read_image(image)
        return self._levels(pixels, self._one_box(pixels, box, box_kind))

    def draw_cascade(
        self, image: ImageLike, *, box: ArrayLike | None = None, box_kind: BoxKind | None = None
    ) -> Rgb:
        """A sheet with each level's surviving limbs over the subject, and last the pose that was chosen."""
        pixels = read_image(image)
        torso = self._one_box(pixels, box, box_kind)
        return draw_levels(
            pixels, torso, self._levels(pixels, torso), self._limbs(self._estimate(pixels, torso))
        )

    def _estimate(self, image: Rgb, box: Array) -> Estimate:
        appearance = Appearance.of(image, box)
        responses, survivors, pairs = self._pruner.describe(appearance)
        estimate = self._read_pose(self._cliques.decode(pairs), survivors, responses, box)
        return replace(estimate, visibility=appearance.detail)

    def _read_pose(
        self, best: ListResult, survivors: Sequence[Survivors], responses: Responses, box: Array
    ) -> Estimate:
        """Each stick is the mean of those near the best pose's, weighted by belief: finer than the grid."""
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
        sticks[[grid.LEFT_UPPER_ARM, grid.RIGHT_UPPER_ARM], 1] = sticks[
            [grid.LEFT_FOREARM, grid.RIGHT_FOREARM], 0
        ]
        limbs = grid.grid_frame(box).to_image(sticks)
        return Estimate(grid.to_joints(limbs), cues[grid.JOINT_PARTS], limbs)

    def _sticks(self, part: int, states: np.ndarray, responses: Responses) -> Array:
        """States have no length. A forearm is stretched towards its likeliest hand."""
        lengths = self._lengths[part, states[:, 0]]
        if part in responses.hands:
            logs = _HAND_GAIN * responses.hand_scores(part, states).clip(-15, 15)
            weights = np.exp(logs - 0.5 * ((HAND_DISTANCES - lengths[:, None]) / _LENGTH_SPREAD) ** 2)
            lengths = weights @ HAND_DISTANCES / weights.sum(axis=1)
        return grid.to_sticks(states, lengths)

    def _levels(self, image: Rgb, box: Array) -> list[CascadeLevel]:
        frame, levels = grid.grid_frame(box), []
        for number, parts in enumerate(self._pruner.prune(Appearance.of(image, box))[1]):
            limbs, margins = {}, {}
            for name, own, lengths in zip(STICKS, parts, self._lengths, strict=True):
                angles = own.states[:, 0] * ANGLES // GRIDS[number, 0]
                limbs[name] = frame.to_image(to_sticks(own.states, number, lengths[angles]))
                margins[name] = own.margins
            states = {name: own.states for name, own in zip(STICKS, parts, strict=True)}
            levels.append(
                CascadeLevel(grid=tuple(GRIDS[number].tolist()), states=states, limbs=limbs, margins=margins)
            )
        return levels

    def _one_box(self, image: Rgb, box: ArrayLike | None, box_kind: BoxKind | None) -> Array:
        if box is None:
            boxes, _ = self._locate(image)
            if not len(boxes):
                raise InputError("nobody was found in the picture; give a box")
            return boxes[0]
        return self._own_boxes(check_boxes(np.asarray(box)[None], image.shape), box_kind)[0]

    @classmethod
    def _fit(
        cls, training: Sequence[Example], validation: Sequence[Example], options: Options, run: TrainingRun
    ) -> Self:
        lengths = LimbPrior.fit(grid.labelled_sticks(training)).lengths
        return cls(*Trainer(training, validation, options, run).fit(), lengths)

    def _state(self) -> State:
        return {**self._pruner.state(), "cliques": self._cliques.state(), "lengths": self._lengths}

    @classmethod
    def _from_state(cls, stored: Stored) -> Self:
        lengths = stored.array("lengths", (PARTS, ANGLES), np.float64)
        stored.check(((lengths >= 0) & (lengths < 1.5 * grid.SIDE)).all(), "a limb's length is out of range")
        return cls(Pruner.from_state(stored), Cliques.from_state(stored.section("cliques")), lengths)
