"""Pruning states by their max-marginals, from coarse to fine (Sapp, Toshev and Taskar, ECCV 2010)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose._core import dense as _dense
from slempose.errors import InputError
from slempose.inference.dense import GridResult
from slempose.inference.grid_model import Edge, check_model
from slempose.inference.scores import centred, real_array
from slempose.inference.tree import NO_POSE, NoAllowedPoseError

Mask = NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True, eq=False)
class PrunedLevel:
    """What one level of a cascade has kept."""

    stride: int
    """One of its cells spans so many of the scores' cells, along each axis."""
    survivors: Mask
    """(parts, types, rows, columns), in its own cells."""

    @property
    def removed(self) -> NDArray[np.float64]:
        """(parts,): the share of each part's states that this level and the earlier ones have pruned."""
        return 1 - self.survivors.mean(axis=(1, 2, 3))


@dataclass(frozen=True, kw_only=True, eq=False)
class CascadeResult(GridResult):
    """The best pose among a cascade's survivors."""

    levels: list[PrunedLevel]
    """Coarsest first. The last has a stride of 1."""


@overload
def prune(max_marginals: NDArray[Any], alpha: ArrayLike = 0) -> Mask: ...
@overload
def prune(max_marginals: Sequence[NDArray[Any]], alpha: ArrayLike = 0) -> list[Mask]: ...
@overload
def prune(max_marginals: Mapping[str, NDArray[Any]], alpha: ArrayLike = 0) -> dict[str, Mask]: ...
def prune(max_marginals: Any, alpha: ArrayLike = 0) -> Mask | list[Mask] | dict[str, Mask]:
    """Which states have a max-marginal of at least `alpha * best + (1 - alpha) * mean`, within their part.

    Args:
        max_marginals: an array whose first axis is the part, a list or mapping of an array per part, or one
            part's flat array. The mask has the same form. States at -inf are not in the mean, and never kept.
        alpha: one number or one per part. 0 keeps about half, 1 only the best, and a negative one more.
    """
    if max_marginals is None:
        raise InputError("there are no max-marginals: ask for them with max_marginals=True")
    if isinstance(max_marginals, Mapping):
        return dict(zip(max_marginals, _prune_parts([*max_marginals.values()], alpha), strict=True))
    if isinstance(max_marginals, list | tuple) and len(max_marginals) and not np.isscalar(max_marginals[0]):
        return _prune_parts(max_marginals, alpha)
    values = real_array(max_marginals, "max_marginals")
    if not values.ndim:
        raise InputError("max_marginals must be an array, with a value for each state")
    return np.reshape(_prune_parts(list(np.atleast_2d(values)), alpha), values.shape).astype(bool, copy=False)


def cascade(
    scores: ArrayLike, parents: Sequence[int], edges: Sequence[Edge | None], alpha: ArrayLike = 0
) -> CascadeResult:
    """Search the model of `max_product` from coarse cells to fine ones, with `prune` at every level.

    The pose is the best of those that survive, which is usually the best of all, but need not be.
    """
    model, offset = check_model(scores, parents, edges)
    states, score, levels = _dense.cascade(model, _alphas(alpha, len(model.scores)))
    if not len(states):
        raise NoAllowedPoseError(NO_POSE)
    return CascadeResult(
        states=states,
        score=score + offset,
        levels=[PrunedLevel(stride=stride, survivors=kept.view(bool)) for stride, kept in levels],
    )


def _prune_parts(parts: Sequence[ArrayLike], alpha: ArrayLike) -> list[Mask]:
    checked = [centred(each, f"max_marginals[{part}]").values for part, each in enumerate(parts)]
    return [
        _dense.prune(values.ravel(), own).view(bool).reshape(values.shape)
        for values, own in zip(checked, _alphas(alpha, len(parts)), strict=True)
    ]


def _alphas(alpha: ArrayLike, parts: int) -> list[float]:
    given = real_array(alpha, "alpha")
    if given.shape not in ((), (parts,)) or not (np.isfinite(given) & (given <= 1)).all():
        raise InputError(f"alpha must be one number, or {parts} (one per part), of at most 1, not {given}")
    return [float(each) for each in np.broadcast_to(given, parts)]
