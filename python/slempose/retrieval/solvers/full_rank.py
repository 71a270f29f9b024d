"""Kernel SLEM on the whole kernel matrix of the pool."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from slempose._core import slem as native
from slempose.errors import InputError
from slempose.io.archive import State, Stored
from slempose.retrieval.memory import available_memory
from slempose.retrieval.rows import Rows, fits_single, spread_sample
from slempose.retrieval.solvers.kernel import Kernel, ProductTerms, Setting, stored_precision

_ADVISED_RANK = 2048
_ROWS_TRIED = 8
# A machine's squared length is a difference of kernel values. Single precision serves down to this share.
_LEAST_FOR_SINGLE = 1e-3


@dataclass(frozen=True)
class FullRank:
    kernel: Kernel
    ridge: float
    basis: Rows
    """The pool itself."""
    means: NDArray[np.float64]
    factor: NDArray[np.float64]
    single: bool
    """Whether the pool came in single precision or less, whatever it is kept in."""

    @classmethod
    def fit(cls, kernel: Kernel, pool: Rows, setting: Setting) -> Self:
        ridge = kernel.ridge(setting, pool.shape)
        solver = cls._factored(kernel, pool, ridge, kernel.precision(pool, ridge))
        if solver.basis.dtype == np.float32:
            # The pool's own rows cancel worst.
            own = solver.sides(spread_sample(solver.basis, _ROWS_TRIED)).own
            if own.min() < _LEAST_FOR_SINGLE * kernel.scale:
                del solver
                return cls._factored(kernel, pool, ridge, np.float64)
        return solver

    @classmethod
    def _factored(cls, kernel: Kernel, pool: Rows, ridge: float, dtype: type[np.floating[Any]]) -> Self:
        needed = 8 * native.triangle_size(len(pool)) + pool.size * np.dtype(dtype).itemsize
        check_memory(f"a full-rank fit of {len(pool):,} negatives", needed)
        basis = np.array(pool, dtype, order="C")
        means, factor = native.fit_full_rank(kernel.native, basis, ridge)
        return cls(kernel, ridge, basis, means, factor, fits_single(pool))

    @property
    def count(self) -> int:
        return len(self.basis)

    @property
    def dimensions(self) -> int:
        return self.basis.shape[1]

    def extended(self, rows: Rows, ridge: Setting) -> Self:
        pool = self.basis.astype(np.float32, copy=False) if self.single else self.basis
        return self.fit(self.kernel, np.concatenate([pool, rows]), ridge)

    def sides(self, x: Rows) -> ProductTerms:
        return ProductTerms(
            *native.encode_full_rank(self.kernel.native, self.basis, self.ridge, self.means, self.factor, x)
        )

    def state(self) -> State:
        arrays = {"pool": self.basis, "means": self.means, "factor": self.factor}
        return {"kernel": self.kernel.state(), "ridge": self.ridge, "single": self.single, **arrays}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        pool = stored.array("pool", (None, None), stored_precision(stored, "pool"))
        stored.check(pool.size, "its pool is empty")
        return cls(
            Kernel.from_state(stored.section("kernel")),
            stored.value("ridge", float),
            pool,
            stored.array("means", (len(pool),), np.float64),
            stored.array("factor", (native.triangle_size(len(pool)),), np.float64),
            stored.value("single", bool),
        )


def check_memory(work: str, needed: int) -> None:
    available = available_memory()
    if needed > 0.9 * available:
        # Choosing pivots holds 8 rank candidates of rank doubles each; leave as much again to spare.
        rank = min(_ADVISED_RANK, 2 ** int(np.log2(max(available / 256, 1)) / 2))
        raise InputError(
            f"{work} needs {needed / 1e9:.1f} GB of memory, and "
            f"{available / 1e9:.1f} GB is available: use rank={rank}"
        )
