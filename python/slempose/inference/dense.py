"""Trees whose parts each take a type and a cell of one grid (Felzenszwalb and Huttenlocher, 2005)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose._core import dense as _dense
from slempose.errors import InputError
from slempose.inference.grid_model import Edge, Floats, GridModel, check_grid, check_model, filled
from slempose.inference.scores import centred, restored
from slempose.inference.tree import NO_POSE, NoAllowedPoseError

MAX_SUMMED_SIDE = 2048


@dataclass(frozen=True, kw_only=True, eq=False)
class TransformResult:
    """One max-product message, with its argmax."""

    best: NDArray[np.floating]
    """(rows, columns): for each parent cell, the best child score less the spring's penalty."""
    source: NDArray[np.int32]
    """(rows, columns): that child cell's row-major index, the lowest of any ties; -1 if all are -inf."""


@dataclass(frozen=True, kw_only=True, eq=False)
class GridResult:
    """The best pose on a grid."""

    states: NDArray[np.int64]
    """(parts, 3): type, row and column."""
    score: float
    max_marginals: NDArray[np.floating] | None = None
    """Shaped like the scores: the best score of a pose that includes each state. None unless asked for."""

    @property
    def types(self) -> NDArray[np.int64]:
        """(parts,)"""
        return self.states[:, 0]

    @property
    def points(self) -> NDArray[np.int64]:
        """(parts, 2): x and y, in cells."""
        return self.states[:, [2, 1]]


@dataclass(frozen=True, kw_only=True, eq=False)
class SumProductResult:
    """The marginals of poses on a grid."""

    probabilities: Floats
    """Shaped like the scores; each part's sum to 1."""
    log_partition: float
    """The log of the sum of exp(score) over all poses."""


def distance_transform(
    scores: ArrayLike, *, stiffness: ArrayLike = 1.0, rest: ArrayLike = 0.0
) -> TransformResult:
    """The generalised distance transform of (rows, columns) scores, with its argmax, in linear time.

    `stiffness` and `rest` are one number or (x, y), as in `Edge`.
    """
    values, offset = centred(check_grid(scores, ("rows", "columns")), "scores")
    springs = filled(stiffness, "stiffness", (2,)).tolist(), filled(rest, "rest", (2,)).tolist()
    try:
        best, source = _dense.distance_transform(values, *springs)
    except ValueError as error:  # The kernel checks the springs, in less time than NumPy would.
        raise InputError(str(error)) from error
    return TransformResult(best=restored(best, offset), source=source)


def max_product(
    scores: ArrayLike, parents: Sequence[int], edges: Sequence[Edge | None], *, max_marginals: bool = False
) -> GridResult:
    """The best pose for scores shaped (parts, types, rows, columns).

    `parents[i]` is part i's parent and `edges[i]` joins them; the root has -1 and None.
    Raises `NoAllowedPoseError` if every pose scores -inf.
    """
    return best_pose(*check_model(scores, parents, edges), max_marginals=bool(max_marginals))


def best_pose(model: GridModel, offset: float = 0.0, *, max_marginals: bool = False) -> GridResult:
    """`max_product`, for a model that needs no checks."""
    states, score, marginals, drift = _dense.max_product(model, max_marginals)
    if not len(states):
        raise NoAllowedPoseError(NO_POSE)
    return GridResult(
        states=states,
        score=score + offset,
        max_marginals=restored(marginals, drift + offset) if max_marginals else None,
    )


def sum_product(scores: ArrayLike, parents: Sequence[int], edges: Sequence[Edge | None]) -> SumProductResult:
    """Each state's probability when poses are drawn in proportion to exp(score); see `max_product`."""
    model, offset = check_model(scores, parents, edges, MAX_SUMMED_SIDE)
    probabilities, log_partition = _dense.sum_product(model)
    if log_partition == -math.inf:
        raise NoAllowedPoseError(NO_POSE)
    return SumProductResult(probabilities=probabilities, log_partition=log_partition + offset)
