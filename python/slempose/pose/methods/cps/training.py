"""Training CPS stage by stage, each on what the one before gives for subjects that it has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from slempose.io.archive import State, Stored
from slempose.pose.cascade.channels import Channels
from slempose.pose.cascade.detector_training import fit_detector_pair
from slempose.pose.cascade.detectors import WINDOWS, Detector, Detectors
from slempose.pose.cascade.level_training import LevelSample, fit_cascade
from slempose.pose.cascade.levels import MOST_STATES, Cascade
from slempose.pose.cascade.pruner import Pruner
from slempose.pose.examples import Example
from slempose.pose.limbs import grid
from slempose.pose.methods.cps.clique_training import LabelledPairs, fit_cliques, gather, sample_pairs
from slempose.pose.methods.cps.cliques import Cliques, surviving_pairs
from slempose.pose.methods.cps.cues import CUES
from slempose.pose.training.options import MethodOptions, option
from slempose.pose.training.run import TrainingRun
from slempose.pose.training.subjects import Seen, look_at

_ROLES = np.array(["levels", *["cliques"] * 2, *["detectors"] * 5])
_RUNS = 10 * len(_ROLES)
FEWEST_SUBJECTS = 2 * len(_ROLES)


@dataclass(frozen=True, kw_only=True)
class CpsOptions(MethodOptions):
    detector_rounds: int = option(600, "Trees in each arm detector.", least=1, most=10_000)
    clique_rounds: int = option(400, "The most trees in the elbow's potential.", least=1, most=10_000)
    kept_share: float = option(0.998, "The share of true states that pass a threshold.", above=0, most=1)
    states: int = option(500, "The most states that a level keeps for an arm.", least=50, most=MOST_STATES)


@dataclass(frozen=True)
class CpsTrainer:
    training: Sequence[Example]
    validation: Sequence[Example]
    options: CpsOptions
    run: TrainingRun

    def fit(self) -> tuple[Pruner, Cliques]:
        twins, detectors = self.fit_detectors()
        cascade = Cascade.from_state(
            self.run.stage("cascade", lambda: self.fit_cascade(twins, detectors).state())
        )
        samples = self.sample_cliques(Pruner(twins, cascade), Pruner(detectors, cascade))
        fit = partial(fit_cliques, *samples, CUES, self.options.clique_rounds, self.run)
        return Pruner(detectors, cascade), Cliques.from_state(self.run.stage("cliques", fit))

    def fit_detectors(self) -> tuple[Detectors, Detectors]:
        """Twins that have not seen the later stages' subjects, and the detectors that have seen all."""
        sticks, seen = grid.labelled_sticks(self.training), self._roles() == "detectors"

        @cache
        def planes() -> list[NDArray[np.uint8]]:
            return _describe(self.training, lambda _, channels: channels.planes, "feature planes")

        def fit(kind: str) -> State:
            self.run.report(f"boosting the {kind.replace('_', ' ')} detector")
            return fit_detector_pair(kind, planes(), sticks, seen, self.options.detector_rounds, self.run)

        stages = {kind: self.run.stage(f"{kind} detector", partial(fit, kind)) for kind in WINDOWS}
        twins, detectors = (
            Detectors(
                {kind: Detector.from_state(stage.section(name), kind) for kind, stage in stages.items()}
            )
            for name in ("partial", "full")
        )
        return twins, detectors

    def fit_cascade(self, twins: Detectors, detectors: Detectors) -> Cascade:
        learning, tuning = (
            level_samples(twins, self._with_role("levels")),
            level_samples(detectors, self.validation),
        )
        sticks = grid.labelled_sticks(self.training)
        return fit_cascade(sticks, learning, tuning, self.options.kept_share, self.options.states, self.run)

    def sample_cliques(self, twin: Pruner, pruner: Pruner) -> tuple[Stored, Stored]:
        training = self._sample("training pairs", twin, self._with_role("cliques"))
        return training, self._sample("validation pairs", pruner, self.validation)

    def _sample(self, name: str, pruner: Pruner, examples: Sequence[Example]) -> Stored:
        sticks = grid.labelled_sticks(examples)

        def sample(row: int, channels: Channels) -> dict[int, LabelledPairs]:
            _, levels, pairs = surviving_pairs(pruner, channels)
            return sample_pairs(pairs, levels[-1], sticks[row], self.run.random(f"{name} {row}"))

        return self.run.stage(name, lambda: gather(_describe(examples, sample, name)))

    def _roles(self) -> NDArray[np.str_]:
        """Runs of consecutive subjects share a role, since neighbouring frames look alike."""
        count = len(self.training)
        return _ROLES[np.arange(count) // max(1, count // _RUNS) % len(_ROLES)]

    def _with_role(self, role: str) -> list[Example]:
        return list(compress(self.training, self._roles() == role))


def level_samples(detectors: Detectors, examples: Sequence[Example]) -> list[LevelSample]:
    truths = grid.nearest_states(grid.labelled_sticks(examples))

    def detect(row: int, channels: Channels) -> LevelSample:
        return LevelSample(detectors.respond(channels.planes).whole_parts(), truths[row])

    return _describe(examples, detect, "detecting")


def _describe(
    examples: Sequence[Example], keep: Callable[[int, Channels], Seen], description: str
) -> list[Seen]:
    return look_at(examples, lambda row, image: keep(row, Channels.of(image, examples[row].box)), description)
