"""Checking descriptors, which are always the rows of a matrix, and walking over them in blocks."""

import math
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import InputError
from slempose.io.arrays import as_array

Rows = NDArray[Any]

# The square of anything larger could overflow a sum in single precision.
_LARGEST = 1e15
_BLOCK_VALUES = 1 << 22


class NotNumbersError(InputError, TypeError):
    """Also a TypeError, as scikit-learn expects."""


def check_rows(values: ArrayLike, name: str, dimensions: int | None = None) -> Rows:
    """`values` as a finite, real matrix. An array keeps its type and layout, and is not copied.

    Some of the messages hold phrases that scikit-learn's estimator checks look for.
    """
    if hasattr(values, "tocsr"):
        raise InputError(f"{name} is sparse, and must be a dense array: call toarray()")
    try:
        rows = as_array(values)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{name} must be a matrix with rows of one length") from error
    if rows.dtype.kind not in "biuf":
        kind = type(values).__name__ if rows.ndim == 0 else rows.dtype
        hint = {"c": ". Complex data not supported", "O": ". Each argument must be no string, but a number"}
        raise NotNumbersError(
            f"{name} must be an array of real numbers, not {kind}{hint.get(rows.dtype.kind, '')}"
        )
    if rows.ndim != 2:
        hint_1d = ". Reshape your data: one vector is [vector]" * (rows.ndim == 1)
        raise InputError(f"{name} must have the shape (rows, dimensions), not {rows.shape}{hint_1d}")
    if rows.shape[1] == 0:
        raise InputError(f"{name} has 0 feature(s) (shape={rows.shape}) while a minimum of 1 is required.")
    if dimensions is not None and rows.shape[1] != dimensions:
        raise InputError(f"{name} has {rows.shape[1]} dimensions, but {dimensions} are expected")
    if rows.dtype.kind == "f" and len(rows) and not max(-float(rows.min()), float(rows.max())) <= _LARGEST:
        row = next(i for i, each in enumerate(rows) if not float(np.abs(each).max()) <= _LARGEST)
        problem = f"a value beyond {_LARGEST:g}" if np.isfinite(rows[row]).all() else "NaN or infinity"
        raise InputError(f"row {row} of {name} holds {problem}")
    return rows


def is_auto(setting: object) -> bool:
    return isinstance(setting, str) and setting == "auto"


def check_positive(value: object, name: str, alternative: str = "") -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a positive number{alternative}, not {value!r}")
    return float(value)


def check_whole(value: object, name: str, lowest: int = 1, highest: int = 2**31 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        raise InputError(f"{name} must be a whole number from {lowest} to {highest}, not {value!r}")
    return int(value)


def check_seed(seed: object) -> int:
    return check_whole(seed, "seed", 0, 2**63 - 1)


def fits_single(rows: Rows) -> bool:
    """True if float32 holds every value of this type."""
    return np.can_cast(rows.dtype, np.float32)


def blocks(rows: Rows, dtype: Any, *, at_least: int = 256, width: int = 0) -> Iterator[Rows]:
    """Contiguous runs of rows as `dtype`, a few million values each, given `width` more for every row."""
    step = max(at_least, _BLOCK_VALUES // (rows.shape[1] + width))
    for first in range(0, max(len(rows), 1), step):
        yield np.ascontiguousarray(rows[first : first + step], dtype)


def spread_rows(total: int, count: int) -> NDArray[np.intp]:
    """At most `count` row numbers, evenly spaced, because pools are often sorted by their source."""
    return np.arange(min(count, total)) * total // max(min(count, total), 1)


def spread_sample(rows: Rows, count: int) -> Rows:
    return rows if len(rows) <= count else rows[spread_rows(len(rows), count)]


def row_key(row: Rows) -> int:
    """Equal for equal rows, to find those that two sets share."""
    return hash(np.asarray(row, np.float32).tobytes())


def unit_rows(rows: ArrayLike) -> NDArray[np.float32]:
    """Scaled to unit length along the last axis; zeros stay zeros."""
    values = np.asarray(rows)
    lengths = np.sqrt(np.einsum("...i,...i", values, values, dtype=np.float64))[..., None]
    return (values / np.where(lengths > 0, lengths, 1)).astype(np.float32)
