"""Decoding a model with loops, in time that grows only with its size (Kolmogorov, PAMI 2006)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose._core import ensemble as _kernels

_SWEEPS = 100


def decode_loops(scores: ArrayLike, ends: ArrayLike, pair_scores: ArrayLike) -> NDArray[np.int64]:
    """A state for each variable, by tree-reweighted messages: usually the best choice, but not always.

    `scores` is (variables, states), `ends` (pairs, 2) and `pair_scores` (pairs, states, states).
    All scores must be finite.
    """
    return np.array(_kernels.decode_loops(scores, ends, pair_scores, _SWEEPS), np.int64)
