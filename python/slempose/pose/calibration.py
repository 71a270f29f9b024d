"""Turning a method's raw evidence into the chance that each joint is right."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from slempose.errors import FormatError
from slempose.io.archive import State, Stored

TOLERANCE = 0.2
"""A joint is right when its error is at most this share of the subject's size."""
_RIDGE = 1.0
_LOGIT_RIDGE, _MAX_LOGIT = 5.0, 12.0
_NEWTON_STEPS = 25


@dataclass(frozen=True)
class Calibration:
    """One logistic regression per joint, on evidence clipped to the range it was fitted on."""

    weights: NDArray[np.float64]  # (joints, cues + 1); the bias is last
    low: NDArray[np.float64]  # (joints, cues)
    high: NDArray[np.float64]

    @classmethod
    def fit(cls, evidence: NDArray[np.float64], errors: NDArray[np.float64]) -> "Calibration":
        """From evidence (subjects, joints, cues) and errors in subject sizes, NaN where unlabelled."""
        low, high = np.quantile(evidence, [0.002, 0.998], axis=0)
        evidence = evidence.clip(low, high)
        mean, spread = evidence.mean(0), evidence.std(0) + 1e-9
        weights = []
        for joint, error in enumerate(errors.T):
            known = ~np.isnan(error)
            cues = (evidence[known, joint] - mean[joint]) / spread[joint]
            fitted = _logistic_regression(cues, error[known] <= TOLERANCE)
            slopes = fitted[:-1] / spread[joint]
            weights.append([*slopes, fitted[-1] - slopes @ mean[joint]])
        return cls(np.array(weights), low, high)

    @classmethod
    def adjusting(cls, evidence: NDArray[np.float64], errors: NDArray[np.float64]) -> "Calibration":
        """Where the first cue already is the logit of a chance: slopes and a bias that all joints share.

        A few labels move them little from taking it as it is, and logits lower than any seen here stay low.
        """
        known = ~np.isnan(errors)
        unchanged = np.eye(evidence.shape[-1] + 1)[0]
        weights = _logistic_regression(evidence[known], errors[known] <= TOLERANCE, unchanged, _LOGIT_RIDGE)
        limits = np.full(evidence.shape[1:], _MAX_LOGIT)
        return cls(np.tile(weights, (len(limits), 1)), -limits, limits)

    def confidence(self, evidence: NDArray[np.float64]) -> NDArray[np.float64]:
        if evidence.shape[-1] != self.low.shape[-1]:
            raise FormatError("the model is damaged: its calibration is not its method's")
        cues = evidence.clip(self.low, self.high)
        return expit((cues * self.weights[:, :-1]).sum(-1) + self.weights[:, -1])

    def state(self) -> State:
        return {"weights": self.weights, "low": self.low, "high": self.high}

    @classmethod
    def from_state(cls, stored: Stored, joints: int) -> "Calibration":
        low = stored.array("low", (joints, None), np.float64)
        weights = stored.array("weights", (joints, low.shape[1] + 1), np.float64)
        return cls(weights, low, stored.array("high", low.shape, np.float64))


def _logistic_regression(
    cues: NDArray[np.float64],
    right: NDArray[np.bool_],
    prior: NDArray[np.float64] | float = 0.0,
    firmness: float = _RIDGE,
) -> NDArray[np.float64]:
    design = np.column_stack([cues, np.ones(len(cues))])
    ridge = firmness * np.eye(design.shape[1])
    weights = np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        chance = expit(design @ weights)
        curvature = (design.T * chance * (1 - chance)) @ design + ridge
        weights -= np.linalg.solve(curvature, design.T @ (chance - right) + ridge @ (weights - prior))
    return weights
