"""Kernels, and what follows from a pool's scale: the default parameters and the precision that suffices."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose._core import slem as native
from slempose.errors import InputError
from slempose.io.archive import State, Stored
from slempose.io.arrays import as_array
from slempose.retrieval.rows import Rows, fits_single, spread_sample

KERNELS = ("linear", "poly", "gaussian", "intersection")
Setting = float | Literal["auto"]
KernelFunction = Callable[[NDArray[np.float64], NDArray[np.float64]], ArrayLike]

_SAMPLE_ROWS = 384
# The automatic ridge is the larger of a share of the pool's variance, and a multiple of its variance along
# the average axis. The second keeps the weakest axes of short vectors, and of small pools, from dominating.
_RIDGE_PER_VARIANCE = {"linear": 2e-3, "poly": 1e-4, "gaussian": 1e-4, "intersection": 1e-3, "custom": 1e-3}
_RIDGE_PER_AXIS = dict.fromkeys(_RIDGE_PER_VARIANCE, 0.25) | {"linear": 4}
_FEWEST_AXES = 200
# Differences between a kernel's values that are this much smaller than the values leave too few digits.
_LEAST_CONTRAST = 1e-10
_SINGLE_PRECISION_SLACK = 1e-4


class ProductTerms(NamedTuple):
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
    """The size of the numbers whose rounding errors end up in the kernel's values on plain rows."""
    function: KernelFunction | None = None
    """Of the kernel named "custom"."""

    @classmethod
    def for_pool(cls, choice: str | KernelFunction, gamma: Setting, pool: Rows) -> Self:
        name, function = (choice, None) if isinstance(choice, str) else ("custom", choice)
        sample = np.ascontiguousarray(spread_sample(pool, _SAMPLE_ROWS), np.float64)
        squared_length = float(np.square(sample).sum(axis=1).mean())
        spread = float((sample - sample[0]).var(axis=0).sum())
        if gamma == "auto":
            gamma = 1 / ((name == "gaussian" and spread) or squared_length or 1)
        if name == "linear":
            return cls(name, float(gamma), spread, squared_length)
        values = native.kernel_matrix(cls(name, gamma, 0, 0, function).native, sample, sample)
        if function is not None:
            _check_is_kernel(values)
        diagonal = float(values.diagonal().mean())
        magnitude = max(1, gamma * squared_length) if name == "gaussian" else diagonal
        kernel = cls(
            name, float(gamma), diagonal - float(values.mean()) if spread else 0.0, magnitude, function
        )
        if spread and kernel.variance <= _LEAST_CONTRAST * kernel.scale:
            raise kernel.imprecise()
        return kernel

    @property
    def native(self) -> native.Kernel:
        if self.function is not None:
            return native.Kernel.custom(partial(_checked_values, self.function))
        return native.Kernel(self.name, self.gamma)

    @property
    def scale(self) -> float:
        """`magnitude` as the solvers meet it: they centre the rows of the kernels that ignore a shift."""
        if self.name == "gaussian":
            return min(self.magnitude, native.FAR_FROM_ORIGIN)
        return self.variance if self.name == "linear" else self.magnitude

    def ridge(self, setting: Setting, shape: tuple[int, ...]) -> float:
        """For a pool of this shape."""
        if setting != "auto":
            return float(setting)
        share = _RIDGE_PER_AXIS[self.name] / max(min(shape), _FEWEST_AXES)
        return max(self.least_auto_ridge, share * self.variance)

    @property
    def least_auto_ridge(self) -> float:
        """That of a large pool of long vectors. One repeated row has no variance to follow."""
        return _RIDGE_PER_VARIANCE[self.name] * (self.variance or self.magnitude or 1)

    def imprecise(self) -> InputError:
        remedy = "raise gamma" if self.name == "gaussian" else "subtract the pool's mean from all rows"
        return InputError(
            f"the {self.name} kernel's values differ too little among these rows to compute scores from: "
            f"{remedy}, or use kernel='linear'"
        )

    def precision(self, pool: Rows, ridge: float) -> type[np.floating[Any]]:
        """Single precision for sums over a row, if the pool has no more and the ridge hides its errors."""
        hidden = len(pool) * ridge >= 0.05 * self.magnitude and self.magnitude > 1e-12
        return np.float32 if fits_single(pool) and hidden and self.function is None else np.float64

    def state(self) -> State:
        if self.function is not None:
            raise InputError(
                "a Slem whose kernel is a function cannot be saved or put in an index, because no file of "
                "slempose holds code: keep the negatives, and fit it again"
            )
        return {
            "name": self.name,
            "gamma": self.gamma,
            "variance": self.variance,
            "magnitude": self.magnitude,
        }

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        gamma, variance, magnitude = (stored.value(key, float) for key in ("gamma", "variance", "magnitude"))
        kernel = cls(stored.value("name", str), gamma, max(variance, 0.0), magnitude)
        stored.check(kernel.name in KERNELS and kernel.gamma > 0, "its kernel is not one of ours")
        return kernel


def _checked_values(function: KernelFunction, rows: Rows, others: Rows) -> NDArray[np.float64]:
    values, shape = as_array(function(rows, others)), (len(rows), len(others))
    if values.shape != shape or values.dtype.kind not in "biuf":
        raise InputError(
            f"the kernel must give a matrix of real numbers, (rows, others), here {shape}; "
            f"it gave {values.dtype} {values.shape}"
        )
    if not np.isfinite(values).all():
        raise InputError("the kernel gave NaN or infinity")
    return values.astype(np.float64, copy=False)


def _check_is_kernel(values: NDArray[np.float64]) -> None:
    slack = _SINGLE_PRECISION_SLACK * np.abs(values).max()
    if np.abs(values - values.T).max() > slack:
        raise InputError("the kernel must be symmetric: k(x, y) = k(y, x)")
    if np.linalg.eigvalsh(values)[0] < -slack * np.sqrt(len(values)):
        raise InputError("the kernel must be positive semi-definite: a similarity, and not a distance")


def stored_precision(stored: Stored, name: str) -> type[np.floating[Any]]:
    return np.float32 if fits_single(stored.value(name, np.ndarray)) else np.float64
