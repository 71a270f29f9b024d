"""A tree whose parts each take a type and a cell of one grid, and the checks that it passes once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import InputError
from slempose.inference.scores import centred, centred_parts, real_array
from slempose.inference.tree import check_edges, check_parents

Floats = NDArray[np.float32]
SpringsOf = Literal["parent", "child", "pair"]
SPRINGS_OF: tuple[SpringsOf, ...] = get_args(SpringsOf)

MAX_GRID_SIDE = 8192
MAX_TYPES = 1024
MAX_STATES = 1 << 28
_SOFTEST = 1e-44  # Less would be 0 in single precision.
_BLOCK = 8  # The kernels pad each side to a multiple of it.


@dataclass(frozen=True, kw_only=True, eq=False)
class Edge:
    """What joins a part to its parent.

    It adds `type_scores[parent's type, child's type] - sum(stiffness * (child - parent - rest) ** 2)` to a
    pose's score, with positions as (x, y) in cells.
    """

    stiffness: ArrayLike = 1.0
    """Positive: one number, (x, y), or an (x, y) per type or pair. A Gaussian has 1 / (2 sigma^2)."""
    rest: ArrayLike = 0.0
    """The offset from parent to child that costs nothing, shaped like `stiffness`. It may be fractional."""
    springs_of: SpringsOf = "parent"
    """Whose type chooses among (types, 2) springs. "pair" takes (parent's types, child's types, 2)."""
    type_scores: ArrayLike = 0.0
    """(types, types); -inf forbids a pair."""


class EdgeArrays(NamedTuple):
    """An edge as the kernels take it."""

    stiffness: Floats  # (springs, 2)
    rest: Floats  # (springs, 2)
    springs_of: int  # a position in SPRINGS_OF
    type_scores: Floats  # (components of a mixture, types, types)

    @classmethod
    def mixture(cls, stiffness: ArrayLike, rest: ArrayLike, scores: ArrayLike) -> "EdgeArrays":
        """Joins two parts of one type each by whichever of several springs scores best."""
        stiffness, rest, scores = (np.asarray(each, np.float32) for each in (stiffness, rest, scores))
        return cls(stiffness, rest, SPRINGS_OF.index("pair"), scores[:, None, None])


class GridModel(NamedTuple):
    """A model as the kernels take it."""

    scores: Floats
    parents: Sequence[int]
    edges: Sequence[EdgeArrays | None]


def check_model(
    scores: ArrayLike, parents: Sequence[int], edges: Sequence[Edge | None], max_side: int = MAX_GRID_SIDE
) -> tuple[GridModel, float]:
    """The model, with its scores centred, and what every pose has lost by that."""
    given = check_grid(scores, ("parts", "types", "rows", "columns"), max_side=max_side)
    parts, types = given.shape[:2]
    parents = check_parents(parents, parts)
    check_edges(edges, parents, "edges")
    values, offset = centred_parts(given, "scores")
    arrays: list[EdgeArrays | None] = [None] * parts
    for part, (parent, edge) in enumerate(zip(parents, edges, strict=True)):
        if parent >= 0:
            arrays[part], taken = _check_edge(edge, types, part)
            offset += taken
    return GridModel(values, parents, arrays), offset


def check_grid(
    scores: ArrayLike, axes: tuple[str, ...], name: str = "scores", max_side: int = MAX_GRID_SIDE
) -> NDArray[Any]:
    """Looks only at the shape, so that what is too large is refused at once."""
    scores = real_array(scores, name)
    shape = scores.shape
    if len(shape) != len(axes) or 0 in shape:
        raise InputError(f"{name} must be shaped ({', '.join(axes)}) and not be empty, but are {shape}")
    if (
        max(shape[-2:]) > max_side
        or max(shape[:-2], default=1) > MAX_TYPES
        or math.prod((*shape[:-2], *(-(-side // _BLOCK) * _BLOCK for side in shape[-2:]))) > MAX_STATES
    ):
        raise InputError(
            f"{name} of shape {shape} are too large: the limits are {max_side} cells a side, "
            f"{MAX_TYPES} parts or types, and {MAX_STATES} states in all, with sides rounded up to {_BLOCK}s"
        )
    return scores


def _check_springs(edge: Edge, shape: tuple[int, ...], owner: str) -> tuple[Floats, Floats]:
    stiffness = filled(edge.stiffness, f"{owner}stiffness", (2,), shape)
    rest = filled(edge.rest, f"{owner}rest", (2,), shape)
    if not _SOFTEST <= float(stiffness.min()) <= float(stiffness.max()) <= 1e12:
        raise InputError(f"{owner}stiffness must be above 0 and at most 1e12")
    if not float(np.abs(rest).max()) <= 1e6:
        raise InputError(f"{owner}rest must be within a million cells")
    return stiffness.astype(np.float32), rest.astype(np.float32)


def _check_edge(edge: Edge | None, types: int, part: int) -> tuple[EdgeArrays, float]:
    name = f"edges[{part}]"
    if not isinstance(edge, Edge):
        raise InputError(f"{name} must be the Edge between part {part} and its parent, not {edge!r}")
    if edge.springs_of not in SPRINGS_OF:
        raise InputError(f"{name}.springs_of must be one of {', '.join(SPRINGS_OF)}, not {edge.springs_of!r}")
    shape = (types, types, 2) if edge.springs_of == "pair" else (types, 2)
    stiffness, rest = _check_springs(edge, shape, f"{name}.")
    table, offset = centred(edge.type_scores, f"{name}.type_scores")
    table = filled(table, f"{name}.type_scores", (types, types))
    kind = SPRINGS_OF.index(edge.springs_of)
    return EdgeArrays(stiffness.reshape(-1, 2), rest.reshape(-1, 2), kind, table[None]), offset


def filled(given: ArrayLike, name: str, *shapes: tuple[int, ...]) -> NDArray[Any]:
    """One number, or an array of one of `shapes`, repeated to fill the last of them."""
    values = real_array(given, name)
    if values.shape not in ((), *shapes):
        raise InputError(f"{name} must be one number or have shape {shapes[-1]}, not {values.shape}")
    return values if values.shape == shapes[-1] else np.full(shapes[-1], values)
