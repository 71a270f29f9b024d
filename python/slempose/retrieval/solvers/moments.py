"""A pool's mean and covariance, in a form that adds up over batches and over machines."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from slempose._core import slem as native
from slempose.errors import InputError
from slempose.io.archive import State, Stored
from slempose.retrieval.interruption import interruptibly
from slempose.retrieval.rows import Rows, blocks, fits_single

_EXACT_EIGEN_LIMIT = 1536
_POWER_STEPS = 5


@dataclass(frozen=True)
class Moments:
    count: int
    mean: NDArray[np.float64]
    matrix: NDArray[np.float64]
    """If square, the scatter matrix (count times the covariance). If it has fewer rows, a root R of it:
    the scatter is R^T R. That keeps a pool smaller than its dimension small."""
    spread: float
    """The scatter's trace, which `truncated` leaves as it was."""
    single: bool
    """Whether every row came in single precision or less."""

    @classmethod
    def of(cls, rows: Rows) -> "Moments":
        origin = rows[0].astype(np.float64)  # Sums about one of the rows lose nothing to a large mean.
        parts = (cls.of_block(block - origin) for block in blocks(rows, np.float64, at_least=rows.shape[1]))
        moments = reduce(add, parts)
        return replace(moments, mean=moments.mean + origin, single=fits_single(rows))

    @classmethod
    def of_block(cls, rows: Rows) -> Self:
        """For a contiguous block, in its own precision."""
        mean = rows.mean(axis=0, dtype=np.float64)
        if len(rows) < rows.shape[1]:
            root = rows - mean
            return cls(len(rows), mean, root, float(np.vdot(root, root)), fits_single(rows))
        scatter = native.scatter(rows, mean)
        return cls(len(rows), mean, scatter, float(scatter.trace()), fits_single(rows))

    @property
    def is_root(self) -> bool:
        return len(self.matrix) < len(self.mean)

    @property
    def scatter(self) -> NDArray[np.float64]:
        return native.scatter(self.matrix, np.zeros_like(self.mean)) if self.is_root else self.matrix

    def __add__(self, other: "Moments") -> "Moments":
        """The moments of both pools together (Chan, Golub and LeVeque's update)."""
        if len(self.mean) != len(other.mean):
            raise InputError(f"cannot merge pools of {len(self.mean)} and {len(other.mean)} dimensions")
        count = self.count + other.count
        step = other.mean - self.mean
        between = step * np.sqrt(self.count * other.count / count)
        matrix = np.vstack([between, *(part.matrix for part in (self, other) if part.is_root)])
        squares = [part.matrix for part in (self, other) if not part.is_root]
        if squares or len(matrix) >= len(step):
            matrix = native.scatter(matrix, np.zeros_like(step))
            for square in squares:
                matrix += square
        spread = self.spread + other.spread + float(between @ between)
        mean = self.mean + step * (other.count / count)
        return Moments(count, mean, matrix, spread, self.single and other.single)

    def solved(self, lower: NDArray[np.float64]) -> "Moments":
        """The moments of the same rows, each multiplied by the inverse of a lower triangle."""
        from scipy.linalg import solve_triangular

        solve = partial(solve_triangular, lower, lower=True, check_finite=False)
        scatter = np.ascontiguousarray(solve(solve(self.scatter).T))
        return replace(self, mean=solve(self.mean), matrix=scatter, spread=float(scatter.trace()))

    def principal(self, count: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Up to `count` variances, largest first, and their axes as rows. Empty directions are left out."""
        if len(self.matrix) <= max(_EXACT_EIGEN_LIMIT, 4 * count):
            values, axes = interruptibly(_eigenpairs, self.matrix, self.is_root)
        else:
            values, axes = interruptibly(self._leading_eigenpairs, 2 * count + 32)
        return values[:count] / self.count, axes[:count]

    def truncated(self, rank: int) -> "Moments":
        """Only the `rank` largest principal components."""
        if rank >= len(self.matrix):
            return self
        variances, axes = self.principal(rank)
        return replace(self, matrix=np.sqrt(self.count * variances)[:, None] * axes)

    def _leading_eigenpairs(self, width: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Subspace iteration (Halko, Martinsson and Tropp, SIAM Review 2011)."""
        from scipy.linalg import qr

        matrix: NDArray[Any] = self.matrix / (np.abs(self.matrix).max() or 1)
        matrix = matrix.astype(np.float32 if self.single else np.float64, copy=False)
        basis = np.random.default_rng(0).standard_normal((len(self.mean), width)).astype(matrix.dtype)
        for _ in range(_POWER_STEPS):
            image = matrix @ basis
            basis = qr(matrix.T @ image if self.is_root else image, mode="economic", check_finite=False)[0]
        projected = self.matrix @ basis
        values, axes = _eigenpairs((projected if self.is_root else basis).T @ projected, is_root=False)
        return values, axes @ basis.T

    def state(self, dtype: DTypeLike = np.float64) -> State:
        # Scaled, exactly, to at most 1, so that narrow types neither overflow nor underflow.
        scale = 2.0 ** int(np.frexp(np.abs(self.matrix).max(initial=0))[1])
        matrix = (self.matrix / scale).astype(dtype, copy=False)
        numbers = {"count": self.count, "spread": self.spread, "single": self.single, "scale": scale}
        return {"mean": self.mean, "matrix": matrix, **numbers}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        mean = stored.array("mean", (None,), np.float64)
        matrix = stored.array("matrix", (None, len(mean)), np.float64) * stored.value("scale", float)
        count, spread = stored.value("count", int), stored.value("spread", float)
        stored.check(0 < count < 2**53 and spread >= 0 and len(matrix) <= len(mean), "its pool is impossible")
        return cls(count, mean, matrix, spread, stored.value("single", bool))


def _eigenpairs(
    matrix: NDArray[np.float64], is_root: bool
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    values, vectors = np.linalg.eigh(matrix @ matrix.T if is_root else matrix)
    kept = np.flatnonzero(values > 1e-12 * values.max(initial=0))[::-1]
    values, axes = values[kept], vectors[:, kept].T
    return values, (axes / np.sqrt(values)[:, None]) @ matrix if is_root else axes
