"""The baseline that picks one of a few typical arms (Sapp, thesis, 2012)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.learning.clustering import cluster_means, k_means, memberships
from slempose.pose.arms import halves as arms
from slempose.pose.arms.halves import Floats
from slempose.pose.arms.mode_filter import GIST, SOFTNESS, ModeFilter, Samples, jittered_boxes
from slempose.pose.crop import visible_detail
from slempose.pose.estimates import Estimate
from slempose.pose.examples import Example
from slempose.pose.explanation.workings import ModeChoice, Workings
from slempose.pose.model import PoseModel
from slempose.pose.training.options import MethodOptions, option
from slempose.pose.training.run import TrainingRun
from slempose.pose.training.subjects import look_at

_NEAR = 0.3


@dataclass(frozen=True, kw_only=True)
class MeanClusterOptions(MethodOptions):
    modes: int = option(32, "The number of typical arms.", least=1)


class MeanCluster(PoseModel):
    """For each arm, the centre of the mode that the mode filter scores highest."""

    method = "mean-cluster"
    options_class = MeanClusterOptions

    def __init__(self, centres: Floats, mode_filter: ModeFilter) -> None:
        self._centres = centres  # (modes, 4, 2)
        self._filter = mode_filter

    def estimate(self, image: Rgb, box: Floats) -> Estimate:
        chances = np.exp(self._filter.log_chances(image, box))
        halves = self._centres[chances.argmax(axis=1)]
        gaps = np.linalg.norm(self._centres - halves[:, None], axis=-1)
        agreement = np.einsum("sm,smj->sj", chances, np.exp(-((gaps / _NEAR) ** 2) / 2))
        evidence = arms.by_joint(agreement)[:, None]
        return Estimate(arms.from_halves(halves, box), evidence, trust=visible_detail(image, box))

    def workings(self, image: Rgb, box: Floats) -> Workings:
        modes = {}
        for side, mirror, logs in zip(
            arms.SIDES, arms.MIRROR, self._filter.log_chances(image, box), strict=True
        ):
            points = arms.in_image(self._centres[logs.argmax()] * mirror, box)
            modes[side] = ModeChoice(
                mode=int(logs.argmax()), chances=np.exp(logs), scores=logs, points=points
            )
        return Workings(modes=modes)

    @classmethod
    def fit(
        cls,
        training: Sequence[Example],
        validation: Sequence[Example],
        options: MeanClusterOptions,
        run: TrainingRun,
    ) -> Self:
        examples, _ = arms.enough_to_cluster(training, validation, options.modes, "modes")
        halves = np.concatenate([arms.to_halves(arms.labelled_points(each), each.box) for each in examples])
        labels = k_means(_arm_rows(halves), options.modes, run.random("modes"))
        centres = cluster_means(halves, labels)

        random = run.random("mode filter")
        jittered = [jittered_boxes(example.box, random) for example in examples]

        def describe(row: int, image: Rgb) -> Samples:
            boxes, points = jittered[row], arms.labelled_points(examples[row])
            seen = np.concatenate([arms.to_halves(points, box) for box in boxes])
            shares = memberships(_arm_rows(seen), _arm_rows(centres), SOFTNESS)
            return np.concatenate([GIST.describe(image, box) for box in boxes]), shares

        return cls(centres, ModeFilter.fit(look_at(examples, describe, "describing")))

    def state(self) -> State:
        return {"centres": self._centres, "filter": self._filter.state()}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        centres = stored.array("centres", (None, 4, 2), np.float64)
        stored.check(len(centres), "it has no modes")
        return cls(centres, ModeFilter.from_state(stored.section("filter"), len(centres)))


def _arm_rows(halves: Floats) -> Floats:
    return halves[:, 1:].reshape(len(halves), -1)


MODEL = MeanCluster
