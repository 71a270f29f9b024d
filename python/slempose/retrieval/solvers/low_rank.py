"""Kernel SLEM on an incomplete Cholesky factor. Memory does not grow with the pool."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from slempose._core import slem as native
from slempose.io.archive import State, Stored
from slempose.retrieval.rows import Rows, blocks
from slempose.retrieval.solvers.kernel import Kernel, ProductTerms, Setting, stored_precision
from slempose.retrieval.solvers.moments import Moments

_MIN_CANDIDATES = 8192
_CANDIDATES_PER_PIVOT = 8
_LEADING_STEP = 128
_MOST_COUPLING = 3


@dataclass(frozen=True)
class Pivots:
    """A few rows of the pool, whose span in the feature space stands in for the pool's."""

    kernel: Kernel
    rows: Rows
    triangle: NDArray[np.float64]

    @classmethod
    def choose(cls, kernel: Kernel, pool: Rows, ridge: float, rank: int, seed: int) -> Self:
        candidates = pool
        if len(pool) > (limit := max(_MIN_CANDIDATES, _CANDIDATES_PER_PIVOT * rank)):
            candidates = pool[np.sort(np.random.default_rng(seed).choice(len(pool), limit, replace=False))]
        candidates = np.ascontiguousarray(candidates, np.float64)
        # A direction whose variance is this far below the ridge would change no machine.
        tolerance = max(1e-6 * ridge, 1e-13 * kernel.scale)
        chosen, triangle = native.choose_pivots(kernel.native, candidates, rank, tolerance, seed)
        well_conditioned = len(chosen) and triangle.diagonal().min() ** 2 >= 1e-3 * kernel.magnitude
        dtype = kernel.precision(pool, ridge) if well_conditioned else np.float64
        return cls(kernel, candidates[chosen].astype(dtype), triangle)

    def coordinates(self, x: Rows) -> NDArray[np.float64]:
        """Always in double precision, since a machine's length is a small difference of large terms."""
        return native.low_rank_coordinates(self.kernel.native, self.double_rows, self.triangle, x).astype(
            np.float64, copy=False
        )

    def summarise(self, pool: Rows) -> Moments:
        """The moments of the pool's coordinates.

        Rows are solved only against the leading pivots. The rest of the solve is applied once, to the sums.
        """
        rank = len(self.triangle)
        leading = self._leading() if len(pool) > 4 * rank else rank
        columns: NDArray[Any] = np.ascontiguousarray(self.triangle[:, :leading], self.rows.dtype)
        parts = (
            Moments.of_block(native.low_rank_coordinates(self.kernel.native, self.rows, columns, block))
            for block in blocks(pool, self.rows.dtype, at_least=8 * rank, width=rank)
        )
        moments = reduce(add, parts)
        if leading == rank:
            return moments
        rest = self.triangle.copy()
        rest[:, :leading] = np.eye(rank, leading)
        return moments.solved(rest)

    def _leading(self) -> int:
        """Enough pivots to leave a well-conditioned rest, since solving the sums squares its condition."""
        rank = len(self.triangle)
        by_column = np.square(self.triangle / self.triangle.diagonal()[:, None]).sum(axis=0)
        # How much longer the rest's rows are than their diagonals, in mean square.
        steps = range(_LEADING_STEP, rank, _LEADING_STEP)
        return next((count for count in steps if by_column[count:].mean() <= _MOST_COUPLING), rank)

    @cached_property
    def double_rows(self) -> NDArray[np.float64]:
        return self.rows.astype(np.float64, copy=False)


@dataclass(frozen=True)
class LowRank:
    pivots: Pivots
    moments: Moments
    ridge: float

    @classmethod
    def fit(cls, kernel: Kernel, pool: Rows, setting: Setting, rank: int, seed: int) -> Self:
        ridge = kernel.ridge(setting, pool.shape)
        pivots = Pivots.choose(kernel, pool, ridge, rank, seed)
        return cls(pivots, pivots.summarise(pool), ridge)

    @property
    def kernel(self) -> Kernel:
        return self.pivots.kernel

    @property
    def basis(self) -> Rows:
        return self.pivots.double_rows

    @property
    def count(self) -> int:
        return self.moments.count

    @property
    def dimensions(self) -> int:
        return self.pivots.rows.shape[1]

    def extended(self, rows: Rows, ridge: Setting) -> Self:
        moments = self.moments + self.pivots.summarise(rows)
        return replace(
            self, moments=moments, ridge=self.kernel.ridge(ridge, (moments.count, self.dimensions))
        )

    def solve(self) -> NDArray[np.float64]:
        return self._map

    def sides(self, x: Rows) -> ProductTerms:
        coordinates = self.pivots.coordinates(x)
        left, correction = native.encode_low_rank(coordinates, self.moments.mean, self._map)
        right = np.column_stack([coordinates, np.ones(len(x))])
        return ProductTerms(left, right, native.kernel_diagonal(self.kernel.native, x) + correction)

    def state(self) -> State:
        arrays = {"pivots": self.pivots.rows, "triangle": self.pivots.triangle}
        return {"kernel": self.kernel.state(), "ridge": self.ridge, "moments": self.moments.state(), **arrays}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        rows = stored.array("pivots", (None, None), stored_precision(stored, "pivots"))
        triangle = stored.array("triangle", (len(rows), len(rows)), np.float64)
        moments = Moments.from_state(stored.section("moments"))
        stored.check((triangle.diagonal() > 0).all(), "its factor is singular")
        stored.check(len(moments.mean) == len(rows), "its pool does not match its pivots")
        pivots = Pivots(Kernel.from_state(stored.section("kernel")), rows, triangle)
        return cls(pivots, moments, stored.value("ridge", float))

    @cached_property
    def _map(self) -> NDArray[np.float64]:
        return native.solve_primal(self.moments.scatter, self.count * self.ridge)
