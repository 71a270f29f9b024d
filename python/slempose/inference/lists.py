"""Max-product on lists of states, where any score may be given to each pair."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose._core import lists as _kernels
from slempose.errors import InputError
from slempose.inference.scores import Centred, centred, restored
from slempose.inference.tree import NO_POSE, NoAllowedPoseError, check_edges, check_parents


@dataclass(frozen=True, kw_only=True, eq=False)
class ListResult:
    """The best pose among lists of states."""

    states: NDArray[np.int64]
    """(parts,): each part's position in its list."""
    score: float
    max_marginals: list[NDArray[np.floating]] | None = None
    """Per part and state, the best score of any pose through that state. None unless asked for."""


def max_product_on_lists(
    scores: Sequence[ArrayLike],
    parents: Sequence[int],
    pair_scores: Sequence[ArrayLike | None],
    *,
    max_marginals: bool = False,
) -> ListResult:
    """Choose one state per part, so that the sum of state and pair scores is highest. Exact.

    `scores[i]` has a log score for each of part i's states; the lists may differ in length.
    `pair_scores[i]` is shaped (states of i's parent, states of i), and is None for the root, whose
    parent is -1. A score of -inf forbids a state or a pair. Ties go to the lowest index.

    Raises `NoAllowedPoseError` if every pose is forbidden.
    """
    own = [centred(each, f"scores[{part}]") for part, each in enumerate(scores)]
    states = [each.values for each in own]
    for part, each in enumerate(states):
        if each.ndim != 1 or each.size == 0:
            raise InputError(f"scores[{part}] must list one or more states, but has shape {each.shape}")
    parents = check_parents(parents, len(states))
    check_edges(pair_scores, parents, "pair_scores")

    pairs = [Centred(np.empty((0, 0), np.float32), 0.0)] * len(states)
    for part, (parent, given) in enumerate(zip(parents, pair_scores, strict=True)):
        if parent < 0:
            continue
        shape = (len(states[parent]), len(states[part]))
        if given is not None:
            pairs[part] = centred(given, f"pair_scores[{part}]")
        if pairs[part].values.shape != shape:
            found = None if given is None else pairs[part].values.shape
            raise InputError(
                f"pair_scores[{part}] must be (parent's states, own states) = {shape}, not {found}"
            )

    tables = [each.values for each in pairs]
    best, score, marginals, offset = _kernels.decode(parents, states, tables, bool(max_marginals))
    if score == -np.inf:
        raise NoAllowedPoseError(NO_POSE)
    offset += math.fsum(each.offset for each in own + pairs)
    return ListResult(
        states=np.array(best, np.int64),
        score=score + offset,
        max_marginals=[restored(each, offset) for each in marginals] if max_marginals else None,
    )
