"""Checks that every form of inference shares."""

from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import InputError

MAX_SCORE = 1e30
"""Sums of scores must stay finite in single precision."""
NO_POSE = "no pose is allowed: each includes a state or a pair whose score is -inf"


class NoAllowedPoseError(InputError):
    """Every pose includes a state or a pair whose score is -inf."""


def as_array(values: ArrayLike, name: str) -> NDArray[Any]:
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be an array, whose rows are of one length ({error})") from error


def check_length(values: Any, length: int, name: str, each: str) -> None:
    if not isinstance(values, Sized) or len(values) != length:
        found = len(values) if isinstance(values, Sized) else repr(values)
        raise InputError(f"{name} must have {length} entries, one per {each}, not {found}")


def check_edges(edges: Sequence[Any], parents: list[int], name: str) -> None:
    """There must be an entry for each part, so one that is misplaced shows at the root."""
    check_length(edges, len(parents), name, "part, with None for the root")
    if edges[root := parents.index(-1)] is not None:
        raise InputError(f"{name}[{root}] must be None, since part {root} is the root")


def check_parents(parents: Sequence[int], parts: int) -> list[int]:
    """`parents` as a list, if it makes one tree of `parts` parts; -1 marks the root."""
    given = as_array(parents, "parents")
    if given.shape != (parts,) or given.dtype.kind not in "iu":
        raise InputError(f"parents must be {parts} whole numbers, one per part, with -1 for the root")
    reached = np.flatnonzero(given == -1)[:1].tolist()
    for part in reached:
        reached += np.flatnonzero(given == part).tolist()
    if len(reached) != parts:
        raise InputError(f"the parents {given.tolist()} do not form one tree with one root, marked -1")
    return given.tolist()


def check_scores(scores: ArrayLike, name: str) -> NDArray[np.float32]:
    """Log scores as contiguous float32. They may be -inf, but not NaN or +inf."""
    given = as_array(scores, name)
    if given.dtype.kind not in "biuf":
        raise InputError(f"{name} must be real numbers, not {given.dtype}")
    with np.errstate(over="ignore"):
        checked = np.asarray(given, np.float32, order="C")
    if checked.size and not checked.max() <= MAX_SCORE:
        place = tuple(np.argwhere(~(checked <= MAX_SCORE))[0].tolist())
        raise InputError(
            f"{name} holds {given[place]} at {place}; scores must be -inf or at most {MAX_SCORE:g}"
        )
    return checked
