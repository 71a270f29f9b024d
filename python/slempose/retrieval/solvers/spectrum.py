"""One eigendecomposition of a pool, from which the similarities at any ridge follow cheaply.

With e_j the pool's variances along its principal axes in the feature space, z_j(x) the projections of x on
those axes, and k the kernel centred on the pool, two machines have the product

    k(x, y) - sum_j (1 - (ridge / (e_j + ridge))^2) z_j(x) z_j(y)
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from slempose._core import slem as native
from slempose.retrieval.rows import Rows
from slempose.retrieval.solvers.full_rank import check_memory
from slempose.retrieval.solvers.kernel import Kernel
from slempose.retrieval.solvers.low_rank import Pivots
from slempose.retrieval.solvers.moments import Moments

Doubles = NDArray[np.float64]


class _Projected(NamedTuple):
    rows: Rows
    axes: Doubles
    """z(x)."""
    offsets: Doubles
    """The centred kernel is the plain one less the offsets of both its arguments."""


@dataclass(frozen=True)
class Spectrum:
    kernel: Kernel
    variances: Doubles
    basis: Rows | Pivots | None
    """What a row is compared with to give its features: the pool, pivots, or nothing if they are the row."""
    mean: Doubles
    projection: Doubles
    origin: Doubles | float = 0.0
    """Subtracted from every row, for the linear kernel."""

    @classmethod
    def of(cls, kernel: Kernel, pool: Rows, rank: int | None, seed: int) -> Self:
        if rank is not None or (kernel.name == "linear" and len(pool) >= pool.shape[1]):
            if kernel.name == "linear":
                moments = Moments.of(pool)
                variances, axes = moments.principal(rank or len(moments.mean))
                return cls(kernel, variances, None, np.zeros_like(moments.mean), axes.T, moments.mean)
            pivots = Pivots.choose(kernel, pool, kernel.ridge("auto", pool.shape), rank or 0, seed)
            moments = pivots.summarise(pool)
            variances, axes = moments.principal(len(moments.mean))
            return cls(kernel, variances, pivots, moments.mean, axes.T)
        from scipy.linalg import eigh

        check_memory(f"a search among {len(pool):,} negatives", 5 * 8 * len(pool) ** 2)
        origin = pool.mean(axis=0, dtype=np.float64) if kernel.name == "linear" else 0.0
        dtype = kernel.precision(pool, kernel.ridge("auto", pool.shape))
        basis: Rows = np.ascontiguousarray(pool - origin, dtype)
        gram = native.kernel_matrix(kernel.native, basis, basis)
        means = gram.mean(axis=0)
        gram -= means
        gram -= (means - means.mean())[:, None]
        centred = gram.astype(basis.dtype, copy=False).T
        values, vectors = eigh(centred, overwrite_a=True, check_finite=False, driver="evd")
        kept = values > len(pool) * np.finfo(basis.dtype).eps * kernel.scale / 16
        values = values[kept].astype(np.float64)
        return cls(kernel, values / len(pool), basis, means, vectors[:, kept] / np.sqrt(values), origin)

    def compare(self, queries: Rows, database: Rows) -> "Comparison":
        x, y = self._project(queries), self._project(database)
        if x.rows.dtype != y.rows.dtype:
            x, y = (side._replace(rows=side.rows.astype(np.float64)) for side in (x, y))
        products = native.kernel_matrix(self.kernel.native, x.rows, y.rows) - x.offsets[:, None] - y.offsets
        own = [native.kernel_diagonal(self.kernel.native, side.rows) - 2 * side.offsets for side in (x, y)]
        return Comparison(self.variances, products, x.axes, y.axes, *own)

    def _project(self, given: Rows) -> _Projected:
        given = given - self.origin
        if isinstance(self.basis, np.ndarray):
            rows = np.ascontiguousarray(given, self.basis.dtype)
            columns = native.kernel_matrix(self.kernel.native, rows, self.basis)
            offsets = columns.mean(axis=1) - self.mean.mean() / 2
            centred = columns - self.mean
            return _Projected(rows, (centred - centred.mean(axis=1)[:, None]) @ self.projection, offsets)
        rows = np.ascontiguousarray(given, np.float64)
        features = rows if self.basis is None else self.basis.coordinates(rows)
        offsets = features @ self.mean - self.mean @ self.mean / 2
        return _Projected(rows, (features - self.mean) @ self.projection, offsets)


class Comparison(NamedTuple):
    variances: Doubles
    products: Doubles
    query_axes: Doubles
    database_axes: Doubles
    query_own: Doubles
    database_own: Doubles

    def similarity(self, ridge: float) -> Doubles:
        removed = 1 - (ridge / (self.variances + ridge)) ** 2
        scores = self.products - (self.query_axes * removed) @ self.database_axes.T
        for own, axes in ((self.query_own, self.query_axes), (self.database_own, self.database_axes)):
            remaining = own - axes**2 @ removed
            scores = (scores / np.sqrt(np.where(remaining > 0, remaining, np.inf))[:, None]).T
        return scores
