"""The best few poses, not only the best one (Park and Ramanan, ICCV 2011)."""

import math
from collections.abc import Sequence
from numbers import Integral, Real

from numpy.typing import ArrayLike

from slempose._core import dense as _dense
from slempose.errors import InputError
from slempose.inference.dense import GridResult
from slempose.inference.grid_model import MAX_GRID_SIDE, Edge, check_model
from slempose.inference.tree import NO_POSE, NoAllowedPoseError

MAX_POSES = 100_000


def k_best(
    scores: ArrayLike, parents: Sequence[int], edges: Sequence[Edge | None], k: int = 5, *, radius: float = 0
) -> list[GridResult]:
    """The `k` best poses, best first, for the model of `max_product`. Exact.

    With a `radius`, each is the best pose that differs from every earlier one by that many cells or more,
    along x or y, in at least one part. The list is shorter if there are no more such poses.
    """
    if not (isinstance(k, Integral) and int(k) >= 1):
        raise InputError(f"k must be a whole number of 1 or more, not {k!r}")
    if not (isinstance(radius, Real) and float(radius) >= 0):
        raise InputError(f"radius must be 0 or more, in cells, not {radius!r}")
    model, offset = check_model(scores, parents, edges)
    count = min(int(k), model.scores[0].size ** len(model.scores))
    if count > MAX_POSES:
        raise InputError(f"k may be at most {MAX_POSES:,}, not {k:,}")
    poses = _dense.k_best(model, count, math.ceil(min(radius, MAX_GRID_SIDE)))
    if not poses:
        raise NoAllowedPoseError(NO_POSE)
    return [GridResult(states=states, score=score + offset) for states, score in poses]
