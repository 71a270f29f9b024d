"""Whether a box holds a person at all. Calibration cannot say, since it meets only boxes that do."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from slempose.io.archive import State, Stored
from slempose.pose.arms.halves import Floats

_PRIOR_ODDS = 200  # High, because people in unfamiliar footage score lower than validation people.


@dataclass(frozen=True)
class Presence:
    slope: float = 0.0
    bias: float = 0.0

    @classmethod
    def fit(cls, people: Floats, others: Floats) -> "Presence":
        """From layout scores with and without a person, taken as two Gaussians of one variance."""
        slope = max(people.mean() - others.mean(), 0) / ((people.var() + others.var()) / 2 + 1e-6)
        return cls(float(slope), float(np.log(_PRIOR_ODDS) - slope * (people.mean() + others.mean()) / 2))

    def chance(self, score: float) -> float:
        return float(expit(self.slope * score + self.bias))

    def state(self) -> State:
        return vars(self)

    @classmethod
    def from_state(cls, stored: Stored) -> "Presence":
        return cls(stored.value("slope", float), stored.value("bias", float))
