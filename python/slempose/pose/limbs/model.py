"""Dense pictorial structures on the limb grid, given any detector scores."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from slempose.inference import Edge, max_product, sum_product
from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.pose.crop import visible_detail
from slempose.pose.estimates import Estimate
from slempose.pose.examples import Example
from slempose.pose.explanation.workings import Workings
from slempose.pose.limbs import grid
from slempose.pose.limbs.grid import ANGLES, PARENTS, Array
from slempose.pose.limbs.prior import LimbPrior
from slempose.pose.limbs.windows import Cells, crop_subject
from slempose.pose.model import PoseModel
from slempose.pose.skeleton import STICKS
from slempose.pose.training.run import TrainingRun
from slempose.pose.training.subjects import look_at
from slempose.runtime import map_parallel

States = NDArray[np.int64]

_NEIGHBOURS = np.mgrid[-1:2, -3:4, -3:4].reshape(3, -1).T
_RIVAL_CELLS, _RIVAL_ANGLES = 6, 2
_MAX_MARGIN = 20.0
_TUNING_SUBJECTS = 250
_TUNING_FACTORS = (2.0, 1.4)


@dataclass(frozen=True)
class TermWeights:
    """How much each kind of term counts."""

    body: float = 3.0
    upper_arm: float = 3.0
    forearm: float = 3.0
    place: float = 0.7
    spring: float = 1.0
    angle: float = 0.7

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        values = [stored.value(field.name, float) for field in fields(cls)]
        stored.check(all(0 < value < 1e4 for value in values), "a weight is out of range")
        return cls(*values)


@dataclass(frozen=True, eq=False)
class Structure:
    """The tree over detector scores."""

    prior: LimbPrior
    weights: TermWeights

    def unaries(self, scores: NDArray[np.floating]) -> Cells:
        weights = self.weights
        per_part = np.repeat(np.array([weights.body, weights.upper_arm, weights.forearm], np.float32), 2)
        unaries = scores * per_part[:, None, None, None]
        unaries += weights.place * self.prior.places
        return unaries

    def best_states(self, scores: NDArray[np.floating]) -> States:
        return max_product(self.unaries(scores), PARENTS, self._edges()).states

    def max_marginals(self, scores: NDArray[np.floating]) -> tuple[States, Cells]:
        best = max_product(self.unaries(scores), PARENTS, self._edges(), max_marginals=True)
        assert best.max_marginals is not None
        return best.states, best.max_marginals

    def marginals(self, scores: NDArray[np.floating]) -> Cells:
        return sum_product(self.unaries(scores), PARENTS, self._edges()).probabilities

    def state(self) -> State:
        return {"prior": self.prior.state(), "weights": asdict(self.weights)}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        return cls(
            LimbPrior.from_state(stored.section("prior")), TermWeights.from_state(stored.section("weights"))
        )

    def _edges(self) -> list[Edge | None]:
        return self.prior.edges(self.weights.spring, self.weights.angle)


class LimbModel(PoseModel):
    """A method that scores every state of six limbs, and joins them by a `Structure`."""

    limb_names = STICKS
    structure: Structure

    @abstractmethod
    def score_states(self, crop: Rgb) -> Cells:
        """Detector scores (parts, angles, rows, columns) for the result of `crop_subject`."""

    @classmethod
    @abstractmethod
    def fit_detectors(cls, training: Sequence[Example], options: Any, run: TrainingRun) -> Self:
        """The model, with weights that are yet to be tuned."""

    def decode(self, scores: Cells) -> tuple[States, Cells]:
        """Each part's state, and log beliefs shaped like the scores."""
        return self.structure.max_marginals(scores)

    def mean_sticks(self, states: States, beliefs: Cells) -> Array:
        """Each part's stick: the belief-weighted mean of those near its state, so finer than the grid."""
        near = states + _NEIGHBOURS[:, None]
        near[..., 0] %= ANGLES
        near[..., 1:] = near[..., 1:].clip(0, grid.SIDE - 1)
        logs = beliefs[np.arange(len(states)), *np.moveaxis(near, -1, 0)]
        weights = np.exp(logs - logs.max(axis=0))
        return np.einsum("np,npex->pex", weights / weights.sum(axis=0), self.structure.prior.sticks(near))

    def estimate(self, image: Rgb, box: Array) -> Estimate:
        scores = self.score_states(crop_subject(image, box))
        states, beliefs = self.decode(scores)
        chosen = (np.arange(len(states)), *states.T)
        cues = np.column_stack(
            [
                [_margins(*part) for part in zip(beliefs, states, strict=True)],
                scores[chosen],
                self.structure.prior.places[chosen],
                np.full(len(states), scores[chosen].mean()),
            ]
        )
        return stick_estimate(image, box, self.mean_sticks(states, beliefs), cues)

    def workings(self, image: Rgb, box: Array) -> Workings:
        scores = self.score_states(crop_subject(image, box))
        return Workings(
            scores=dict(zip(STICKS, scores, strict=True)),
            max_marginals=dict(zip(STICKS, self.structure.max_marginals(scores)[1], strict=True)),
            placements=dict.fromkeys(STICKS, grid.placement(box)),
        )

    @classmethod
    def fit(
        cls, training: Sequence[Example], validation: Sequence[Example], options: Any, run: TrainingRun
    ) -> Self:
        training, held_out = grid.with_all_sticks(training, validation)
        model = cls.fit_detectors(training, options, run)
        model._tune_weights(held_out, run)
        return model

    def _tune_weights(self, held_out: Sequence[Example], run: TrainingRun) -> None:
        """Coordinate search for the weights whose best poses are nearest the labels."""
        examples = [held_out[i] for i in run.random("tuning").permutation(len(held_out))[:_TUNING_SUBJECTS]]

        def score(row: int, image: Rgb) -> NDArray[np.float16]:
            return self.score_states(crop_subject(image, examples[row].box)).astype(np.float16)

        def search() -> State:
            maps = look_at(examples, score, "scoring")
            return asdict(_search_weights(self.structure, maps, grid.labelled_sticks(examples), run))

        self.structure = replace(self.structure, weights=TermWeights.from_state(run.stage("weights", search)))


class MarginalLimbModel(LimbModel):
    """Reports each part at the peak of its own marginal, rather than as part of the best pose."""

    def decode(self, scores: Cells) -> tuple[States, Cells]:
        marginals = self.structure.marginals(scores)
        peaks = np.unravel_index(marginals.reshape(len(marginals), -1).argmax(axis=1), marginals.shape[1:])
        return np.column_stack(peaks), np.log(marginals + np.float32(1e-30))

    def workings(self, image: Rgb, box: Array) -> Workings:
        found = super().workings(image, box)
        _, marginals = self.decode(np.array(list(found.scores.values())))
        return replace(found, marginals=dict(zip(STICKS, marginals, strict=True)))


def stick_estimate(image: Rgb, box: Array, sticks: Array, cues: Array) -> Estimate:
    """From six sticks on the grid, and each one's evidence."""
    limbs = grid.placement(box).to_image(sticks)
    return Estimate(grid.to_joints(limbs), cues[grid.JOINT_PARTS], limbs, visible_detail(image, box))


def _margins(belief: Cells, state: States) -> list[float]:
    """By how much the state beats the best one with a clearly different angle, and with a distant anchor."""
    angle, row, column = state
    turn = np.abs((np.arange(ANGLES) - angle + ANGLES // 2) % ANGLES - ANGLES // 2)
    by_place = belief.max(axis=0)
    by_place[
        max(row - _RIVAL_CELLS, 0) : row + _RIVAL_CELLS + 1,
        max(column - _RIVAL_CELLS, 0) : column + _RIVAL_CELLS + 1,
    ] = -np.inf
    rivals = np.array([belief.max(axis=(1, 2))[turn > _RIVAL_ANGLES].max(), by_place.max()])
    return np.sqrt((belief[angle, row, column] - rivals).clip(0, _MAX_MARGIN)).tolist()


def _search_weights(
    structure: Structure, maps: Sequence[NDArray[np.float16]], truth: Array, run: TrainingRun
) -> TermWeights:
    def closeness(weights: TermWeights) -> float:
        """A smooth stand-in for the share of arm joints that are right."""
        trial = replace(structure, weights=weights)
        sticks = np.array([trial.prior.sticks(states) for states in map_parallel(trial.best_states, maps)])
        misses = np.linalg.norm(sticks - truth, axis=-1)[:, grid.LEFT_UPPER_ARM :]
        return float(np.exp(-0.5 * (misses / 5) ** 2).mean())

    best, best_value = structure.weights, closeness(structure.weights)
    for factor in _TUNING_FACTORS:
        # The best pose does not depend on the overall scale, so the springs' weight stays fixed.
        for name in ("forearm", "upper_arm", "place", "angle", "body"):
            for step in (factor, 1 / factor):
                trial = replace(best, **{name: getattr(best, name) * step})
                if (value := closeness(trial)) > best_value:
                    best, best_value = trial, value
                    break
        run.report(f"closeness {best_value:.3f} on held-out subjects with {best}")
    return best
