"""From candidate arms to one pose: how well a left and a right go together, and where their vote falls."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import softmax

from slempose.io.archive import State, Stored
from slempose.pose.arms.halves import MIRROR, Floats

# One weight for each term of `Pairing.terms`, to start from and to fall back on.
_FIRST_WEIGHTS = np.array([15, 0.3, -0.2, 0, 0.5, -0.5, -0.5, 0, 0, 0, 0, 0, 0, 0])
_PULL_TO_FIRST = np.array([0.02] + [2.0] * 13)
_PSEUDO_PAIRS = 5.0
_NEAR = 0.2  # In widths of the box: votes this close count as for the same place.
_VOTE_STEPS = 2


class Arms(NamedTuple):
    """One side's candidates."""

    halves: Floats  # (candidates, 4, 2)
    scores: Floats
    modes: NDArray[np.intp]
    levels: Floats
    log_chances: Floats
    """Of each one's mode, by the mode filter."""


@dataclass(frozen=True)
class Pairing:
    affinity: Floats
    """(modes, modes): the log of how much more often two modes meet on one person than by chance."""
    weights: Floats

    @classmethod
    def counted(cls, shares: Floats) -> "Pairing":
        """From the shares (people, 2, modes) of training halves in the modes."""
        together = shares[:, 0].T @ shares[:, 1]
        together += together.T
        by_chance = np.outer(together.sum(axis=0), together.sum(axis=0)) / together.sum()
        return cls(np.log((together + _PSEUDO_PAIRS) / (by_chance + _PSEUDO_PAIRS)), _FIRST_WEIGHTS)

    def fitted(self, candidates: Sequence[tuple[Arms, Arms]], truths: Sequence[Floats]) -> "Pairing":
        """With the weights that put most belief near the true halves of held-out people."""
        terms = [self.terms(*sides).reshape(len(self.weights), -1) for sides in candidates]
        merits = [
            np.add.outer(*map(_log_merit, sides, truth)).ravel()
            for sides, truth in zip(candidates, truths, strict=True)
        ]

        def objective(weights: Floats) -> tuple[float, Floats]:
            gradient = _PULL_TO_FIRST * (weights - _FIRST_WEIGHTS)
            value = gradient @ (weights - _FIRST_WEIGHTS) / 2
            for term, merit in zip(terms, merits, strict=True):
                belief = softmax(weights.astype(np.float32) @ term)
                earned = belief * np.exp(merit)
                value -= np.log(earned.sum())
                gradient += term @ (belief - earned / earned.sum()).astype(np.float32)
            return value, gradient

        best = minimize(objective, _FIRST_WEIGHTS, jac=True, method="BFGS", options={"gtol": 0.05})
        return Pairing(self.affinity, best.x)

    def terms(self, left: Arms, right: Arms) -> NDArray[np.float32]:
        """(terms, left candidates, right candidates); lengths are in widths of the box."""
        apart = left.halves[:, None] - right.halves * MIRROR[1]
        asymmetry = np.linalg.norm(left.halves[:, None] - right.halves, axis=-1)
        gaps = np.linalg.norm(apart, axis=-1)
        terms = [
            np.add.outer(left.scores - left.scores.max(), right.scores - right.scores.max()),
            np.add.outer(left.log_chances, right.log_chances),
            np.add.outer(left.levels**2, right.levels**2) / 0.1**2,
            np.add.outer(left.levels, right.levels) / 0.1,
            self.affinity[np.ix_(left.modes, right.modes)],
            abs(np.subtract.outer(left.levels, right.levels)) / 0.1,
            gaps[..., 0].clip(0, 0.4) / 0.1,
            abs(apart[..., 1, 0] - 1.1) / 0.2,
            abs(apart[..., 2, 1]) / 0.2,
            abs(apart[..., 3, 1]).clip(0, 1) / 0.2,
            np.exp(-((gaps[..., 2] / 0.5) ** 2)),
            np.exp(-((gaps[..., 3] / 0.2) ** 2)),
            np.exp(-((gaps[..., 3] / 0.6) ** 2)),
            asymmetry[..., 2].clip(0, 1) / 0.2,
        ]
        return np.array(terms, np.float32)

    def beliefs(self, left: Arms, right: Arms) -> tuple[Floats, Floats]:
        """Each side's probability for each of its candidates."""
        belief = softmax(np.tensordot(self.weights, self.terms(left, right), 1))
        return belief.sum(axis=1), belief.sum(axis=0)

    def decide(self, left: Arms, right: Arms) -> tuple[Floats, Floats]:
        """The halves (2, 4, 2), and evidence (2, 4, cues) of how sure each joint is."""
        votes = map(_vote, (left, right), self.beliefs(left, right))
        halves, evidence = map(np.array, zip(*votes, strict=True))
        return halves, evidence

    def state(self) -> State:
        return vars(self)

    @classmethod
    def from_state(cls, stored: Stored, modes: int) -> "Pairing":
        affinity = stored.array("affinity", (modes, modes), np.float64)
        return cls(affinity, stored.array("weights", _FIRST_WEIGHTS.shape, np.float64))


def _closeness(a: Floats, b: Floats) -> Floats:
    return np.exp(((a[..., 0] - b[..., 0]) ** 2 + (a[..., 1] - b[..., 1]) ** 2) / (-2 * _NEAR**2))


def _log_merit(arms: Arms, truth: Floats) -> Floats:
    return np.log(_closeness(arms.halves, truth) + 0.05)[:, 1:].sum(axis=1)


def _vote(arms: Arms, belief: Floats) -> tuple[Floats, Floats]:
    """Each joint goes to the peak of the belief's density, which is where it is likeliest to be right."""
    votes = arms.halves.transpose(1, 0, 2)
    density = _closeness(votes[:, :, None], votes[:, None]) @ belief
    joints = votes[range(len(votes)), density.argmax(axis=1)]
    for _ in range(_VOTE_STEPS):
        weights = _closeness(votes, joints[:, None]) * belief
        support = weights.sum(axis=1)
        joints = np.einsum("jc,jcx->jx", weights, votes) / support[:, None]
    distances = np.linalg.norm(votes - joints[:, None], axis=-1)
    best_rival = np.where(distances > 2 * _NEAR, arms.scores, arms.scores.min()).max(axis=1)
    cues = [
        support,
        np.log(distances @ belief + 0.02),
        arms.scores.max() - best_rival,
        support[2:].mean(),
        arms.scores @ belief,
        arms.log_chances @ belief,
    ]
    return joints, np.column_stack(np.broadcast_arrays(*cues))
