"""Scores on their way into the kernels, which work in single precision, and back."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import InputError
from slempose.io.arrays import as_array

MAX_SCORE = 1e30
"""Sums of scores must stay finite in single precision."""

_MOST_DRIFT = 64  # of the best score from 0, before it is moved there
_MOST_IN_SINGLE = 4096  # Beyond this, single precision has fewer than three decimals.


class Centred(NamedTuple):
    """Scores whose best is near 0, and what was taken off them to bring it there."""

    values: NDArray[np.float32]
    offset: float


def real_array(values: ArrayLike, name: str) -> NDArray[Any]:
    """Any array or tensor of real numbers, in its own type and without a copy."""
    try:
        array = as_array(values)
    except ValueError as error:
        raise InputError(f"{name} must be an array, whose rows are of one length ({error})") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be real numbers, not {array.dtype}")
    return array


def check_best(scores: NDArray[Any], name: str) -> float:
    """The highest score, if there is no NaN or +inf."""
    best = float(scores.max()) if scores.size else -math.inf
    if not best <= MAX_SCORE:
        place = tuple(np.argwhere(~(scores <= np.float64(MAX_SCORE)))[0].tolist())
        raise InputError(
            f"{name} holds {scores[place]} at {place}; scores must be -inf or at most {MAX_SCORE:g}"
        )
    return best


def centred(scores: ArrayLike, name: str) -> Centred:
    """Log scores as contiguous float32. They may be -inf, but not NaN or +inf.

    Every pose must take exactly one of them, so that a shift changes no choice.
    """
    given = real_array(scores, name)
    best = check_best(given, name)
    if not _MOST_DRIFT < abs(best) < math.inf:
        return Centred(_single(given), 0.0)
    return Centred(_single(given - np.float64(best)), best)


def centred_parts(scores: NDArray[Any], name: str) -> Centred:
    """`centred` for each part along the first axis."""
    bests = scores.max(axis=tuple(range(1, scores.ndim)), keepdims=True).astype(np.float64)
    if not bests.max() <= MAX_SCORE:
        check_best(scores, name)
    far = np.isfinite(bests) & (np.abs(bests) > _MOST_DRIFT)
    if not far.any():
        return Centred(_single(scores), 0.0)
    with np.errstate(over="ignore"):
        values = np.subtract(scores, np.where(far, bests, 0), out=np.empty(scores.shape, np.float32))
    return Centred(values, math.fsum(bests[far]))


def restored(values: NDArray[np.float32], offset: float) -> NDArray[np.floating]:
    """Adds an offset back, in double precision if it would swamp single."""
    if abs(offset) > _MOST_IN_SINGLE:
        return np.add(values, offset, dtype=np.float64)
    return values + np.float32(offset) if offset else values


def _single(values: NDArray[Any]) -> NDArray[np.float32]:
    if values.dtype == np.float32:
        return np.asarray(values, order="C")
    with np.errstate(over="ignore"):
        return values.astype(np.float32, order="C")
