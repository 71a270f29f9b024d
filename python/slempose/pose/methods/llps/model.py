"""The model, and the outline of its training."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError
from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.pose.arms import halves as arms
from slempose.pose.arms.halves import Floats
from slempose.pose.arms.mode_filter import ModeFilter
from slempose.pose.estimates import Estimate
from slempose.pose.examples import Example
from slempose.pose.explanation.workings import ModeChoice, Workings, placement_of
from slempose.pose.methods.llps.additions import Additions
from slempose.pose.methods.llps.alignment import Aligner
from slempose.pose.methods.llps.chains import PARTS, Chains, with_midpoints
from slempose.pose.methods.llps.cues import COLOUR_BINS, Planes, learn_skin
from slempose.pose.methods.llps.cutting_planes import LlpsTrainer
from slempose.pose.methods.llps.features import GRID, feature_maps
from slempose.pose.methods.llps.inside import mode_maps
from slempose.pose.methods.llps.modes import Modes
from slempose.pose.methods.llps.pairing import Arms, Pairing
from slempose.pose.methods.llps.pictures import draw_modes
from slempose.pose.methods.llps.presence import Presence
from slempose.pose.methods.llps.samples import AlignedCrop, LabelledCrop, read_crops
from slempose.pose.model import PoseModel
from slempose.pose.training.options import MethodOptions, option
from slempose.pose.training.run import TrainingRun
from slempose.runtime import map_shown

_LEVELS = np.linspace(-0.16, 0.16, 5)
_CANDIDATES = 32
_PRUNING = 0.0


@dataclass(frozen=True, kw_only=True)
class LlpsOptions(MethodOptions):
    modes: int = option(32, "The number of typical arms, each with its own filters.", least=1)
    rounds: int = option(6, "Passes of cutting planes over the training people.", least=1)
    cost: float = option(0.02, "The weight of each margin violation: an SVM's C.", above=0, most=1e6)


@dataclass(eq=False, repr=False)
class Llps(PoseModel):
    """Each arm is one of a few dozen modes, and each mode a chain of parts with its own filters."""

    method = "llps"
    options_class = LlpsOptions

    aligner: Aligner
    skin_table: Planes | None
    mode_filter: ModeFilter
    chains: Chains
    pairing: Pairing
    presence: Presence
    pruning: float | None = _PRUNING

    def with_pruning(self, alpha: float | None) -> Self:
        """A copy that searches the modes whose filter score reaches `alpha * best + (1 - alpha) * mean`.

        1 is fastest and searches one mode for each arm; None searches them all.
        """
        if alpha is not None and not (isinstance(alpha, Real) and 0 <= alpha <= 1):
            raise InputError(f"alpha must be from 0 to 1, or None, not {alpha!r}")
        model = copy.copy(self)
        model.pruning = None if alpha is None else float(alpha)
        return model

    def draw_modes(self) -> Rgb:
        """A picture of every mode, the commonest first: its mean pose, and its filters."""
        return draw_modes(self.chains)

    def estimate(self, image: Rgb, box: Floats) -> Estimate:
        crop, box = arms.cut_out(image, box)
        box = self.aligner.align(crop.image, box)
        sides = self.candidates(crop.image, box)
        halves, evidence = self.pairing.decide(*sides)
        points = crop.to_image(arms.from_halves(halves, box))
        return Estimate(points, arms.by_joint(evidence), trust=self.presence.chance(_best_score(sides)))

    def workings(self, image: Rgb, box: Floats) -> Workings:
        """For each side, the likeliest candidate's mode, and that mode's maps on the candidate's level."""
        crop, box = arms.cut_out(image, box)
        box = self.aligner.align(crop.image, box)
        maps = feature_maps(crop.image, box, _LEVELS, self.skin_table)
        log_chances = self.mode_filter.log_chances(crop.image, box)
        sides = list(map(self._search, maps, log_chances))
        scores: dict[str, Planes] = {}
        max_marginals: dict[str, Planes] = {}
        placements, modes = {}, {}

        def to_image(halves: Floats, side: int) -> Floats:
            return crop.to_image(arms.in_image(halves * arms.MIRROR[side], box))

        for side, (name, found) in enumerate(zip(arms.SIDES, sides, strict=True)):
            winner = self.pairing.beliefs(*sides)[side].argmax()
            mode, level = int(found.modes[winner]), found.levels[winner]
            names = [f"{name}_{part}" for part in PARTS]
            own, best = mode_maps(self.chains, mode, maps[side, _LEVELS.searchsorted(level)])
            scores.update(zip(names, own, strict=True))
            max_marginals.update(zip(names, best, strict=True))
            placement = placement_of(lambda cells: to_image(GRID.from_cells(cells, level), side))  # noqa: B023
            placements.update(dict.fromkeys(names, placement))
            searched, by_mode = self._passing(log_chances[side]), np.full(len(self.chains), -np.inf)
            by_mode[searched] = self.chains.search(maps[side], searched).scores.max(axis=0)
            points = to_image(with_midpoints(found.halves[winner]), side)
            modes[name] = ModeChoice(
                mode=mode, chances=np.exp(log_chances[side]), scores=by_mode, points=points
            )
        return Workings(scores=scores, max_marginals=max_marginals, placements=placements, modes=modes)

    def candidates(self, image: Rgb, box: Floats) -> tuple[Arms, Arms]:
        """For each side, the best layouts among the modes that pass the filter."""
        maps = feature_maps(image, box, _LEVELS, self.skin_table)
        left, right = map(self._search, maps, self.mode_filter.log_chances(image, box))
        return left, right

    def _passing(self, log_chances: Floats) -> NDArray[np.intp]:
        """The modes that the filter lets through."""
        if self.pruning is None:
            return np.arange(len(log_chances))
        behind = log_chances.max() - log_chances
        return np.flatnonzero(behind <= (1 - self.pruning) * behind.mean())

    def _search(self, maps: Planes, log_chances: Floats) -> Arms:
        modes = self._passing(log_chances)
        found = self.chains.search(maps, modes)
        best = np.argsort(-found.scores, axis=None, kind="stable")[:_CANDIDATES]
        level, place = np.unravel_index(best, found.scores.shape)
        joints = (found.cells + found.shifts)[level, place, ::2].astype(float)
        return Arms(
            halves=GRID.from_cells(joints, _LEVELS[level, None, None]),
            scores=found.scores[level, place].astype(float),
            modes=modes[place],
            levels=_LEVELS[level],
            log_chances=log_chances[modes[place]],
        )

    @classmethod
    def fit(
        cls,
        training: Sequence[Example],
        validation: Sequence[Example],
        options: LlpsOptions,
        run: TrainingRun,
    ) -> Self:
        training, held_out = arms.enough_to_cluster(training, validation, options.modes, "modes")
        return cls.fit_crops(read_crops(training), read_crops(held_out), options, Additions(), run)

    @classmethod
    def fit_crops(
        cls,
        learning: Sequence[LabelledCrop],
        held_out: Sequence[LabelledCrop],
        options: LlpsOptions,
        additions: Additions,
        run: TrainingRun,
    ) -> Self:
        aligner = Aligner.idle()
        if additions.alignment:
            stored = run.stage("alignment", lambda: Aligner.fit(learning, run.random("alignment")).state())
            aligner = Aligner.from_state(stored)
        people, validators = aligner.align_all(learning), aligner.align_all(held_out)
        modes = Modes.cluster(people, options.modes, run.random("modes"))
        stored = run.stage("mode-filter", lambda: modes.fit_filter(run.random("mode filter")).state())
        model = cls(
            aligner,
            learn_skin(learning) if additions.colour else None,
            ModeFilter.from_state(stored, options.modes),
            modes.untrained_chains(run.random("windows")),
            Pairing.counted(modes.shares),
            Presence(),
        )
        trainer = LlpsTrainer(modes.centres, model.skin_table, options.cost, additions)

        def one_round(number: int, chains: Chains) -> State:
            random = run.random(f"round {number}")
            drawn = modes.draw(random, balanced=additions.augmentation)
            last, mean, hinge = trainer.round(chains, drawn, random)
            figures = replace(model, chains=mean)._validate(validators)
            run.report(f"round {number} of {options.rounds}: hinge loss {hinge:.3f}; {figures}")
            return {"last": last.state(), "mean": mean.state(np.float16)}

        chains = model.chains
        for number in range(1, options.rounds + 1):
            stored = run.stage(f"round-{number}", partial(one_round, number, chains))
            chains = Chains.from_state(stored.section("last"))
        model.chains = Chains.from_state(stored.section("mean"))
        model._fit_on_held_out(validators)
        return model

    def _fit_on_held_out(self, people: Sequence[AlignedCrop]) -> None:
        """Fits what needs honest scores. Upside-down pictures stand for boxes without a person."""
        found = self._all_candidates(people)
        truths = [arms.to_halves(crop.points, box) for crop, box in people]
        self.pairing = self.pairing.fitted(found, truths)
        turned = [replace(each, image=np.ascontiguousarray(each.image[::-1])) for each, _ in people]
        nobody = self._all_candidates(self.aligner.align_all(turned))
        self.presence = Presence.fit(*(np.array(list(map(_best_score, each))) for each in (found, nobody)))

    def _all_candidates(self, people: Sequence[AlignedCrop]) -> list[tuple[Arms, Arms]]:
        return list(map_shown(lambda each: self.candidates(each.crop.image, each.box), people, "validating"))

    def _validate(self, people: Sequence[AlignedCrop]) -> str:
        errors = []
        for sides, (crop, box) in zip(self._all_candidates(people), people, strict=True):
            points = arms.from_halves(self.pairing.decide(*sides)[0], box)
            errors.append(np.linalg.norm(points - crop.points, axis=1) / crop.size)
        return arms.validation_figures(np.array(errors))

    def state(self) -> State:
        return {
            "aligner": self.aligner.state(),
            "skin_table": self.skin_table,
            "filter": self.mode_filter.state(),
            "chains": self.chains.state(np.float16),
            "pairing": self.pairing.state(),
            "presence": self.presence.state(),
            "pruning": self.pruning,
        }

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        chains = Chains.from_state(stored.section("chains"))
        skin_table = (
            stored.array("skin_table", COLOUR_BINS, within=(0, 1)) if "skin_table" in stored else None
        )
        model = cls(
            Aligner.from_state(stored.section("aligner")),
            skin_table,
            ModeFilter.from_state(stored.section("filter"), len(chains)),
            chains,
            Pairing.from_state(stored.section("pairing"), len(chains)),
            Presence.from_state(stored.section("presence")),
        )
        return model.with_pruning(stored.value("pruning", float) if "pruning" in stored else None)


def _best_score(sides: tuple[Arms, Arms]) -> float:
    return float(np.mean([side.scores.max() for side in sides]))
