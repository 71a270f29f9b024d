"""The mode filter: a linear guess at each arm's mode, from coarse HOG of the whole person."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.pose.arms.gist import Gist, Grid
from slempose.pose.arms.halves import Floats, moved

GIST = Gist(Grid(cell=0.24, half_cols=8, rows_above=4, rows_below=12), channels=13, first_col=4)
SOFTNESS = 0.2
"""In widths of the box: modes this near to a training arm share it."""
_RIDGE = 12.0
_ITERATIONS = 50
_JITTER = 0.06
_COPIES = 3

Samples = tuple[NDArray[np.float32], Floats]


def jittered_boxes(box: Floats, random: np.random.Generator) -> list[Floats]:
    """The boxes through which a training person is seen."""
    return [moved(box, step) for step in random.normal(0, _JITTER, (_COPIES, 3))]


@dataclass(frozen=True)
class ModeFilter:
    weights: NDArray[np.float32]  # (GIST.length + 1, modes); the biases are last

    @classmethod
    def fit(cls, samples: Iterable[Samples]) -> "ModeFilter":
        """Softmax regression, from pairs of gists (n, length) and their shares in the modes (n, modes)."""
        gists, shares = (np.concatenate(each, dtype=np.float32) for each in zip(*samples, strict=True))
        mean = gists.mean(axis=0)
        gists -= mean
        shape = (GIST.length + 1, shares.shape[1])
        ridge = _RIDGE * _COPIES

        def objective(flat: Floats) -> tuple[float, Floats]:
            weights = flat.reshape(shape).astype(np.float32)
            log_chances = log_softmax(gists @ weights[:-1] + weights[-1], axis=1)
            excess = np.exp(log_chances) - shares
            gradient = np.vstack([gists.T @ excess + ridge * weights[:-1], excess.sum(axis=0)])
            penalty = ridge / 2 * np.square(weights[:-1]).sum(dtype=float)
            return penalty - (shares * log_chances).sum(dtype=float), gradient.ravel().astype(float)

        start = np.zeros(shape).ravel()
        best = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS})
        weights = best.x.reshape(shape)
        weights[-1] -= mean @ weights[:-1]
        return cls(weights.astype(np.float16).astype(np.float32))

    def log_chances(self, image: Rgb, box: Floats) -> Floats:
        """(2, modes): for the subject's left, then their right."""
        return log_softmax(
            (GIST.describe(image, box) @ self.weights[:-1] + self.weights[-1]).astype(float), 1
        )

    def state(self) -> State:
        return {"weights": self.weights.astype(np.float16)}

    @classmethod
    def from_state(cls, stored: Stored, modes: int) -> "ModeFilter":
        return cls(stored.array("weights", (GIST.length + 1, modes)))
