"""Kernels, and what follows from a pool's scale: the default parameters and the precision that suffices."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from slempose._core import slem as native
from slempose.io.archive import State, Stored
from slempose.retrieval.rows import Rows, fits_single, spread_sample

KERNELS = ("linear", "poly", "gaussian", "intersection")
Setting = float | Literal["auto"]

_SAMPLE_ROWS = 384
_RIDGE_PER_VARIANCE = {"linear": 2e-3, "poly": 1e-4, "gaussian": 1e-4, "intersection": 1e-3}


class Sides(NamedTuple):
    """Two machines have the product k(x, y) + left(x) . right(y); `own` is that of x with itself."""

    left: NDArray[np.float64]
    right: NDArray[np.float64]
    own: NDArray[np.float64]


@dataclass(frozen=True)
class Kernel:
    name: str
    gamma: float
    variance: float
    """The pool's mean squared distance from its centre, in the kernel's feature space."""
    magnitude: float
    """The size of the numbers whose rounding errors end up in the kernel's values."""

    @classmethod
    def for_pool(cls, name: str, gamma: Setting, pool: Rows) -> Self:
        sample = np.ascontiguousarray(spread_sample(pool, _SAMPLE_ROWS), np.float64)
        squared_length = float(np.square(sample).sum(axis=1).mean())
        if gamma == "auto":
            spread = float(sample.var(axis=0).sum())
            usable = name == "gaussian" and spread > 1e-20 * squared_length
            gamma = 1 / ((spread if usable else squared_length) or 1)
        values = native.kernel_matrix(native.Kernel(name, gamma), sample, sample)
        diagonal = float(values.diagonal().mean())
        magnitude = max(1, gamma * squared_length) if name == "gaussian" else diagonal
        return cls(name, float(gamma), diagonal - float(values.mean()), magnitude)

    @property
    def native(self) -> native.Kernel:
        return native.Kernel(self.name, self.gamma)

    def ridge(self, setting: Setting) -> float:
        if setting != "auto":
            return float(setting)
        # A pool of one repeated row has no variance to follow.
        scale = self.variance if self.variance > 1e-12 * self.magnitude else self.magnitude or 1
        return _RIDGE_PER_VARIANCE[self.name] * scale

    def precision(self, pool: Rows, ridge: float) -> type[np.floating[Any]]:
        """Single precision for sums over a row, if the pool has no more and the ridge hides its errors."""
        hidden = len(pool) * ridge >= 0.05 * self.magnitude and self.magnitude > 1e-12
        return np.float32 if fits_single(pool) and hidden else np.float64

    def state(self) -> State:
        return asdict(self)

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        numbers = (stored.value(key, float) for key in ("gamma", "variance", "magnitude"))
        kernel = cls(stored.value("name", str), *numbers)
        stored.check(kernel.name in KERNELS and kernel.gamma > 0, "its kernel is not one of ours")
        return kernel


def stored_precision(stored: Stored, name: str) -> type[np.floating[Any]]:
    return np.float32 if fits_single(stored.value(name, np.ndarray)) else np.float64
