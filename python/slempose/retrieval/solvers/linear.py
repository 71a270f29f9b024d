"""Linear SLEM: each row x becomes the direction of (covariance + ridge I)^-1 (x - mean)."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from slempose._core import slem as native
from slempose.io.archive import State, Stored
from slempose.retrieval.rows import Rows, blocks
from slempose.retrieval.solvers.kernel import Kernel, Setting, stored_precision
from slempose.retrieval.solvers.moments import Moments


class Linear:
    """Solves when first used, so that a pool fed in many batches is factored only once."""

    def __init__(self, moments: Moments, ridge: Setting, rank: int | None) -> None:
        variance = moments.spread / moments.count
        self.moments = moments
        self.kernel = Kernel("linear", 1.0, variance, variance + float(moments.mean @ moments.mean))
        self.count, self.dimensions = moments.count, len(moments.mean)
        self.ridge = self.kernel.ridge(ridge, (self.count, self.dimensions))
        self._rank = rank
        self._compact: Moments | None = None
        self._solution: Rows | None = None

    def extended(self, rows: Rows, ridge: Setting) -> "Linear":
        return Linear(self.moments + Moments.of(rows), ridge, self._rank)

    def solve(self) -> Rows:
        """The primal form's square map, or the dual form's basis if that has fewer rows."""
        if self._solution is None:
            kept, shift, variance = self._kept(), self.count * self.ridge, self.kernel.variance
            dtype = np.float32 if kept.single and self.ridge >= 1e-4 * variance > 1e-16 else np.float64
            if kept.is_root:
                self._solution = native.solve_dual(kept.matrix.astype(dtype, copy=False), shift)
            else:
                self._solution = native.solve_primal(kept.matrix, shift).astype(dtype, copy=False)
        return self._solution

    def encode(self, rows: Rows) -> NDArray[np.float32]:
        solution = self.solve()
        dual = len(solution) < self.dimensions
        mean = self.moments.mean
        if np.can_cast(rows.dtype, solution.dtype):
            centred = blocks(rows, solution.dtype)
        else:  # Rounding them first would lose what lies below a large mean.
            centred = (
                (block - self.moments.mean).astype(solution.dtype) for block in blocks(rows, np.float64)
            )
            mean = np.zeros_like(mean)
        parts = [native.encode_linear(solution, dual, mean, block) for block in centred]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def state(self, *, half: bool = False) -> State:
        """A compact pool is solved again on loading, which is quick; a whole one is stored solved."""
        solution, kept = self.solve(), self._kept()
        dtype = solution.dtype if kept.is_root else np.float64
        if self._rank is not None:
            return {"ridge": self.ridge, "moments": kept.state(np.float16 if half else dtype)}
        return {"ridge": self.ridge, "moments": kept.state(dtype), "solution": solution}

    @classmethod
    def from_state(cls, stored: Stored, rank: int | None) -> Self:
        solver = cls(Moments.from_state(stored.section("moments")), stored.value("ridge", float), rank)
        if "solution" in stored:
            shape = solver.moments.matrix.shape
            solver._solution = stored.array("solution", shape, stored_precision(stored, "solution"))
        return solver

    def _kept(self) -> Moments:
        if self._compact is None:
            self._compact = self.moments if self._rank is None else self.moments.truncated(self._rank)
        return self._compact
