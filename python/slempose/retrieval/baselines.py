"""The methods that SLEM is compared with."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose._core import exemplar_svm as native
from slempose.retrieval.estimator import PoolEstimator, check_pool
from slempose.retrieval.memory import available_memory
from slempose.retrieval.rows import (
    Rows,
    blocks,
    check_positive,
    check_seed,
    check_whole,
    is_auto,
    spread_sample,
    unit_rows,
)
from slempose.retrieval.solvers.kernel import Setting
from slempose.retrieval.solvers.moments import Moments

_SVM_RIDGE_PER_VARIANCE = 1e-2
# A step on the Gram matrix costs about as much as one on rows of this share of the pool's size.
_GRAM_BREAK_EVEN = 1 / 16

Floats = NDArray[np.float32]


class Whitening(PoolEstimator):
    """PCA whitening learnt on the negatives, with every component kept, and then unit length."""

    _learnt: tuple[NDArray[np.float64], Floats] | None = None

    @property
    def n_features_in_(self) -> int:
        return len(self.require_fit(self._learnt)[0])

    def fit(self, negatives: ArrayLike, y: object = None) -> Self:
        moments = Moments.of(check_pool(negatives))
        variances, axes = moments.principal(len(moments.mean))
        # Below this, a component of single-precision rows is their rounding error.
        kept = variances > 1e-10 * variances.max(initial=0)
        self._learnt = moments.mean, (axes[kept].T / np.sqrt(variances[kept])).astype(np.float32)
        return self

    def encode(self, x: ArrayLike) -> Floats:
        mean, projection = self.require_fit(self._learnt)
        centred = (block - mean for block in blocks(self.checked(x, "x"), np.float64))
        return np.concatenate([unit_rows(block.astype(np.float32) @ projection) for block in centred])


class ExemplarSvm(PoolEstimator):
    """Replaces each row by the unit weights of a hinge-loss SVM against the pool (Zepeda and Pérez, 2015).

    Args:
        order: 2 also encodes the negatives, each left out of its own pool, and encodes again against those.
        ridge: The regulariser, as in `Slem`. "auto" follows the pool's scale.
        steps: Steps of stochastic gradient descent for each row.
        seed: Orders the negatives. Every row sees them in the same order.
    """

    _stages: list["_Stage"] | None = None

    def __init__(
        self, *, order: int = 1, ridge: Setting = "auto", steps: int = 100_000, seed: int = 0
    ) -> None:
        self.order = order
        self.ridge = ridge
        self.steps = steps
        self.seed = seed

    @property
    def n_features_in_(self) -> int:
        return len(self.require_fit(self._stages)[0].mean)

    @property
    def ridge_(self) -> float:
        return self.require_fit(self._stages)[0].ridge

    def fit(self, negatives: ArrayLike, y: object = None) -> Self:
        order, steps = check_whole(self.order, "order", 1, 2), check_whole(self.steps, "steps", 1, 1 << 24)
        ridge = None if is_auto(self.ridge) else check_positive(self.ridge, "ridge", " or 'auto'")
        random = np.random.default_rng(check_seed(self.seed))
        pool = check_pool(negatives)
        epochs = np.tile(np.arange(len(pool), dtype=np.int32), (-(-steps // len(pool)), 1))
        visits = random.permuted(epochs, axis=1).ravel()[:steps]
        stages = [_Stage(pool, ridge, visits)]
        if order == 2:
            stages.append(_Stage(stages[0].encode(pool), ridge, visits))
        self._stages = stages
        return self

    def encode(self, x: ArrayLike) -> Floats:
        rows = self.checked(x, "x")
        for stage in self.require_fit(self._stages):
            rows = stage.encode(rows)
        return rows


def auto_svm_ridge(pool: Rows) -> float:
    variance = spread_sample(pool, 1024).var(axis=0, dtype=np.float64).sum()
    return _SVM_RIDGE_PER_VARIANCE * (float(variance) or 1)


class _Stage:
    """One pool, centred so that single precision suffices; the machines do not depend on the origin."""

    def __init__(self, pool: Rows, ridge: float | None, visits: NDArray[np.int32]) -> None:
        self.mean = pool.mean(axis=0, dtype=np.float64)
        self._pool = np.concatenate([self._centred(block) for block in blocks(pool, np.float64)])
        self.ridge = ridge or auto_svm_ridge(pool)
        self._visits = visits
        count, dimensions = pool.shape
        on_gram = dimensions > _GRAM_BREAK_EVEN * count and 8 * count**2 < available_memory()
        self._gram = self._pool @ self._pool.T if on_gram else None

    def encode(self, rows: Rows) -> Floats:
        parts = blocks(rows, np.float64, width=len(self._pool))
        return np.concatenate([unit_rows(self._directions(self._centred(block))) for block in parts])

    def _centred(self, rows: Rows) -> Floats:
        return (rows - self.mean).astype(np.float32)

    def _directions(self, x: Floats) -> Floats:
        if self._gram is None:
            return native.directions(self._pool, x, self._visits, self.ridge)
        counts = native.counts(self._gram, x @ self._pool.T, (x * x).sum(axis=1), self._visits, self.ridge)
        return counts.sum(axis=1, keepdims=True) * x - counts @ self._pool
