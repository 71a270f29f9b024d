"""Trees whose parts each take a type and a cell of one grid (Felzenszwalb and Huttenlocher, 2005)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose._core import dense as _dense
from slempose.errors import InputError
from slempose.inference.tree import (
    NO_POSE,
    NoAllowedPoseError,
    as_array,
    check_edges,
    check_parents,
    check_scores,
)

Floats = NDArray[np.float32]

MAX_GRID_SIDE = 8192
MAX_TYPES = 1024
MAX_STATES = 1 << 28
MAX_SUMMED_SIDE = 2048
_BLOCK = 8  # The kernels pad each side to a multiple of it.


@dataclass(frozen=True, kw_only=True, eq=False)
class Edge:
    """What joins a part to its parent.

    It adds `type_scores[parent's type, child's type] - sum(stiffness * (child - parent - rest) ** 2)` to a
    pose's score, with positions as (x, y) in cells.
    """

    stiffness: ArrayLike = 1.0
    """Positive: one number, (x, y), or a row of (x, y) per type. A Gaussian has 1 / (2 sigma^2)."""
    rest: ArrayLike = 0.0
    """The offset from parent to child that costs nothing, shaped like `stiffness`. It may be fractional."""
    springs_of: Literal["parent", "child"] = "parent"
    """Whose type chooses the row of `stiffness` and `rest`."""
    type_scores: ArrayLike = 0.0
    """(types, types); -inf forbids a pair."""


@dataclass(frozen=True, kw_only=True, eq=False)
class TransformResult:
    """One max-product message, with its argmax."""

    best: Floats
    """(rows, columns): for each parent cell, the best child score less the spring's penalty."""
    source: NDArray[np.int32]
    """(rows, columns): that child cell's row-major index, the lowest of any ties; -1 if all are -inf."""


@dataclass(frozen=True, kw_only=True, eq=False)
class GridResult:
    """The best pose on a grid."""

    states: NDArray[np.int64]
    """(parts, 3): type, row and column."""
    score: float
    max_marginals: Floats | None = None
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
    checked = _check_grid(scores, ("rows", "columns"))
    stiffness, rest = _check_springs(stiffness, rest, (2,), "")
    best, source = _dense.distance_transform(checked, stiffness.tolist(), rest.tolist())
    return TransformResult(best=best, source=source)


def max_product(
    scores: ArrayLike, parents: Sequence[int], edges: Sequence[Edge | None], *, max_marginals: bool = False
) -> GridResult:
    """The best pose for scores shaped (parts, types, rows, columns).

    `parents[i]` is part i's parent and `edges[i]` joins them; the root has -1 and None.
    Raises `NoAllowedPoseError` if every pose scores -inf.
    """
    states, score, marginals = _dense.max_product(*_check_model(scores, parents, edges), bool(max_marginals))
    if not states:
        raise NoAllowedPoseError(NO_POSE)
    return GridResult(
        states=np.array(states, np.int64), score=score, max_marginals=marginals if max_marginals else None
    )


def sum_product(scores: ArrayLike, parents: Sequence[int], edges: Sequence[Edge | None]) -> SumProductResult:
    """Each state's probability when poses are drawn in proportion to exp(score); see `max_product`."""
    model = _check_model(scores, parents, edges)
    if max(model[0].shape[-2:]) > MAX_SUMMED_SIDE:
        raise InputError(f"sum_product takes up to {MAX_SUMMED_SIDE} cells a side, not {model[0].shape[-2:]}")
    probabilities, log_partition = _dense.sum_product(*model)
    if log_partition == -math.inf:
        raise NoAllowedPoseError(NO_POSE)
    return SumProductResult(probabilities=probabilities, log_partition=log_partition)


def _check_grid(scores: ArrayLike, axes: tuple[str, ...]) -> Floats:
    scores = as_array(scores, "scores")
    shape = scores.shape
    if len(shape) != len(axes) or 0 in shape:
        raise InputError(f"scores must be shaped ({', '.join(axes)}) and not be empty, but are {shape}")
    if (
        max(shape[-2:]) > MAX_GRID_SIDE
        or max(shape[:-2], default=1) > MAX_TYPES
        or math.prod((*shape[:-2], *(-(-side // _BLOCK) * _BLOCK for side in shape[-2:]))) > MAX_STATES
    ):
        raise InputError(
            f"scores of shape {shape} are too large: the limits are {MAX_GRID_SIDE} cells a side, "
            f"{MAX_TYPES} parts or types, and {MAX_STATES} states in all, with sides rounded up to {_BLOCK}s"
        )
    return check_scores(scores, "scores")


def _fill(values: ArrayLike, name: str, *shapes: tuple[int, ...]) -> Floats:
    """One number, or an array of one of `shapes`, repeated to fill the last of them."""
    checked = check_scores(values, name)
    if checked.shape not in ((), *shapes):
        raise InputError(f"{name} must be one number or have shape {shapes[-1]}, not {checked.shape}")
    return checked if checked.shape == shapes[-1] else np.broadcast_to(checked, shapes[-1])


def _check_springs(
    stiffness: ArrayLike, rest: ArrayLike, shape: tuple[int, ...], owner: str
) -> tuple[Floats, Floats]:
    stiffness, rest = (
        _fill(stiffness, f"{owner}stiffness", (2,), shape),
        _fill(rest, f"{owner}rest", (2,), shape),
    )
    if not 0 < stiffness.min() <= stiffness.max() <= 1e12:
        raise InputError(f"{owner}stiffness must be above 0 and at most 1e12")
    if np.abs(rest).max() > 1e6:
        raise InputError(f"{owner}rest must be within a million cells")
    return stiffness, rest


def _check_model(
    scores: ArrayLike, parents: Sequence[int], edges: Sequence[Edge | None]
) -> tuple[Floats, list[int], list[tuple[Floats, Floats, bool, Floats] | None]]:
    checked = _check_grid(scores, ("parts", "types", "rows", "columns"))
    parts, types = checked.shape[:2]
    parents = check_parents(parents, parts)
    check_edges(edges, parents, "edges")
    arrays: list[tuple[Floats, Floats, bool, Floats] | None] = []
    for part, (parent, edge) in enumerate(zip(parents, edges, strict=True)):
        if parent < 0:
            arrays.append(None)
            continue
        if not isinstance(edge, Edge):
            raise InputError(
                f"edges[{part}] must be the Edge between part {part} and its parent, not {edge!r}"
            )
        if edge.springs_of not in ("parent", "child"):
            raise InputError(f"edges[{part}].springs_of must be 'parent' or 'child', not {edge.springs_of!r}")
        springs = _check_springs(edge.stiffness, edge.rest, (types, 2), f"edges[{part}].")
        table = _fill(edge.type_scores, f"edges[{part}].type_scores", (types, types))
        arrays.append((*springs, edge.springs_of == "parent", table))
    return checked, parents, arrays
