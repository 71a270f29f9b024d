"""The shape of a tree, which every form of inference checks alike."""

import reprlib
from collections import defaultdict
from collections.abc import Sequence, Sized
from typing import Any

import numpy as np

from slempose.errors import InputError

NO_POSE = "no pose is allowed: each includes a state or a pair whose score is -inf"


class NoAllowedPoseError(InputError):
    """Every pose includes a state or a pair whose score is -inf."""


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
    given = np.asarray(parents, object)
    if given.shape != (parts,) or not all(hasattr(parent, "__index__") for parent in given):
        raise InputError(f"parents must be {parts} whole numbers, one per part, with -1 for the root")
    checked = [int(parent) for parent in given]
    children = defaultdict(list)
    for part, parent in enumerate(checked):
        children[parent].append(part)
    reached = children[-1][:1]
    for part in reached:
        reached += children[part]
    if len(reached) != parts or not parts:
        raise InputError(f"the parents {reprlib.repr(checked)} do not form one tree with one root, marked -1")
    return checked
