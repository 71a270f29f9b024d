"""Stretchable Ensembles (Sapp, Weiss and Taskar, CVPR 2011): arms in video, decoded over many frames."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from slempose.errors import InputError
from slempose.inference import TimeTree, decode_ensemble
from slempose.inference.ensemble import ENSEMBLE_METHODS, EnsembleMethod
from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.pose import registry
from slempose.pose.arms.halves import validation_figures
from slempose.pose.cascade.channels import Plane
from slempose.pose.cascade.pruner import Pruner
from slempose.pose.estimates import Estimate
from slempose.pose.examples import Example
from slempose.pose.explanation.workings import Workings, placement_of
from slempose.pose.limbs import grid
from slempose.pose.limbs.grid import Array
from slempose.pose.methods.cps.model import CascadedPictorialStructures
from slempose.pose.methods.stretchable import hands
from slempose.pose.methods.stretchable.candidates import NODES, from_lattice, relaxed
from slempose.pose.methods.stretchable.cues import FrameCues
from slempose.pose.methods.stretchable.features import JOINTS, FrameFeatures, step_features
from slempose.pose.methods.stretchable.training import (
    ObservedClip,
    StretchableOptions,
    fit_weights,
    observe_clips,
)
from slempose.pose.methods.stretchable.weights import FrameScores, Tables, make_tree
from slempose.pose.smoothing import median_smoothed
from slempose.pose.temporal import Moment, TemporalModel
from slempose.pose.training.run import TrainingRun
from slempose.pose.training.validation import calibrate

_BELIEF_SHARPNESS = 2.5
_NEARBY_CELLS = 5.0
DUAL_ROUNDS = 50


@dataclass(frozen=True, eq=False)
class ScoredFrame:
    frame: FrameCues
    scores: FrameScores


class StretchableEnsemble(TemporalModel[ScoredFrame]):
    """Six joints, so limbs of any length, in six trees that each follow one joint through time."""

    method = "stretchable"
    options_class = StretchableOptions
    decoder: EnsembleMethod = "single_variable"
    median_radius = 1

    def __init__(self, pruner: Pruner, hand_filters: Plane, tables: Tables) -> None:
        self.pruner = pruner
        self.hand_filters = hand_filters
        self.tables = tables

    def with_decoder(self, method: EnsembleMethod) -> Self:
        """A copy that makes its trees agree by another `method` of `inference.decode_ensemble`."""
        if method not in ENSEMBLE_METHODS:
            raise InputError(f"the decoder must be one of {', '.join(ENSEMBLE_METHODS)}, not {method!r}")
        other = copy.copy(self)
        other.decoder = method
        return other

    def observe(self, moment: Moment, box: Array) -> ScoredFrame:
        return self.score(FrameCues.observe(self.pruner, moment, box))

    def score(self, frame: FrameCues) -> ScoredFrame:
        return ScoredFrame(frame, self.tables.score_frame(FrameFeatures.of(frame, self.hand_filters)))

    def estimate(self, image: Rgb, box: Array) -> Estimate:
        return self.decode([self.observe(Moment(None, image, None), box)])[0]

    def workings(self, image: Rgb, box: Array) -> Workings:
        """Each joint's candidates, on their lattice. Max-marginals are summed over the six trees."""
        seen = self.observe(Moment(None, image, None), box)
        found = decode_ensemble(self.trees([seen]), max_marginals=True)
        assert found.max_marginals is not None

        def on_lattice(values: Sequence[Plane]) -> dict[str, Plane]:
            maps = np.full((len(JOINTS), 1, NODES, NODES), -np.inf, np.float32)
            for own, nodes, scores in zip(maps, seen.frame.nodes, values, strict=True):
                own[0, nodes[:, 1], nodes[:, 0]] = scores
            return dict(zip(JOINTS, maps, strict=True))

        placement = placement_of(lambda nodes: grid.placement(box).to_image(from_lattice(nodes)))
        return Workings(
            scores=on_lattice(seen.scores.joints),
            max_marginals=on_lattice(found.max_marginals[0]),
            placements=dict.fromkeys(JOINTS, placement),
        )

    def decode(self, observations: Sequence[ScoredFrame]) -> list[Estimate]:
        return self._read_poses([each.frame for each in observations], self.trees(observations))

    def trees(self, observations: Sequence[ScoredFrame]) -> list[TimeTree]:
        steps = [self.tables.score_step(step_features(a.frame, b.frame)) for a, b in pairwise(observations)]
        scores = [each.scores for each in observations]
        return [make_tree(joint, scores, [step[joint] for step in steps]) for joint in range(len(JOINTS))]

    def _read_poses(self, frames: Sequence[FrameCues], trees: Sequence[TimeTree]) -> list[Estimate]:
        found = decode_ensemble(trees, method=self.decoder, max_marginals=True, rounds=DUAL_ROUNDS)
        assert found.max_marginals is not None
        points, evidence = zip(*map(_read_frame, frames, found.states, found.max_marginals), strict=True)
        return [
            Estimate(grid.placement(frame.box).to_image(steady), cues, trust=frame.detail)
            for frame, steady, cues in zip(
                frames, median_smoothed(np.array(points), self.median_radius), evidence, strict=True
            )
        ]

    def decode_clip(self, clip: ObservedClip) -> list[Estimate]:
        """In the windows that `track` would use, so that a long clip needs no more memory."""
        estimates = []
        for first in range(0, len(clip.frames), self.block_frames):
            start = max(0, first - self.context_frames)
            window = clip.frames[start : first + self.block_frames + self.context_frames]
            estimates += self.decode(list(map(self.score, window)))[first - start :][: self.block_frames]
        return estimates

    def calibrate_on(self, clips: Sequence[ObservedClip]) -> Array:
        estimates = [estimate for clip in clips for estimate in self.decode_clip(clip)]
        return calibrate(self, [_with_nose(each) for clip in clips for each in clip.examples], estimates)

    @classmethod
    def fit(
        cls,
        training: Sequence[Example],
        validation: Sequence[Example],
        options: StretchableOptions,
        run: TrainingRun,
    ) -> Self:
        still = registry.load_model(options.cps)
        if not isinstance(still, CascadedPictorialStructures):
            raise InputError(f"cps must name a model of that method, but {options.cps} is {still.method}")
        pruner = relaxed(still.pruner)
        model = cls(pruner, *fit_weights(observe_clips(pruner, training, "training", run), options, run))
        errors = model.calibrate_on(observe_clips(pruner, validation, "validation", run))
        run.report(validation_figures(errors))
        return model

    def state(self) -> State:
        return {
            **self.pruner.state(),
            "hand_filters": self.hand_filters,
            "tables": self.tables.state(),
            "decoder": self.decoder,
        }

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        filters = stored.array("hand_filters", hands.FILTERS_SHAPE, within=(-1, 1))
        model = cls(Pruner.from_state(stored), filters, Tables.from_state(stored.section("tables")))
        return model.with_decoder(stored.value("decoder", str))  # type: ignore[arg-type]


def _with_nose(example: Example) -> Example:
    """JHMDB labels the face instead."""
    if "face" not in example.joints:
        return example
    return replace(example, joints={"nose": example.joints["face"], **example.joints})


def _read_frame(frame: FrameCues, states: np.ndarray, max_marginals: Sequence[Plane]) -> tuple[Array, Array]:
    """Nose and joints on the grid, each the belief-weighted mean around its choice, and their evidence."""
    points, evidence = [frame.nose], [[1.0, 0.0]]
    for nodes, detected, chosen, margins in zip(
        frame.nodes, frame.detected, states, max_marginals, strict=True
    ):
        cells = from_lattice(nodes)
        logs = _BELIEF_SHARPNESS * (margins - margins.max()).astype(float) / len(JOINTS)
        near = logs - 0.5 * ((cells - cells[chosen]) ** 2).sum(axis=1) / _NEARBY_CELLS**2
        points.append(np.average(cells, axis=0, weights=np.exp(near - near.max())))
        evidence.append([np.exp(near).sum() / np.exp(logs).sum(), detected[chosen].max()])
    return np.array(points), np.column_stack([evidence, np.full(len(points), frame.head_score)])
