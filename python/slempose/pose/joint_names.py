"""The ways in which people spell a person's joints."""

import re
from collections.abc import Container, Sequence

from slempose.pose.skeleton import ARM_LIMBS, COCO_JOINTS

ARM_KINDS = ("shoulder", "elbow", "wrist")
ARM_JOINTS = frozenset(joint for ends in ARM_LIMBS.values() for joint in ends)

_SHORT = {"shoulder": "sho", "elbow": "elb", "wrist": "wri", "knee": "kne", "ankle": "ank"}
_SPELLINGS = {"nose": "nose"} | {
    spelling: name
    for name in COCO_JOINTS[1:]
    for side, joint in [name.split("_")]
    for first in (side, side[0])
    for second in (joint, _SHORT.get(joint, joint))
    for spelling in (first + second, second + first)
}


def standard_names(names: Sequence[str]) -> tuple[str, ...]:
    """With COCO's name for "Left Shoulder", "LShoulder", "shoulder.L" and the like.

    Only a skeleton that has a person's arms is renamed, and only if its names stay distinct.
    """
    renamed = tuple(_SPELLINGS.get(re.sub(r"[\W_]", "", name.lower()), name) for name in names)
    return renamed if set(renamed) >= ARM_JOINTS and len(set(renamed)) == len(names) else tuple(names)


def opposite(name: str) -> str:
    """The same joint or limb on the other side. A name without a side stays."""
    side, joiner, kind = name.partition("_")
    return {"left": "right", "right": "left"}.get(side, side) + joiner + kind


def kind_of(name: str) -> str:
    """The name without its side."""
    return name.removeprefix("left_").removeprefix("right_")


def mirror_order(names: Sequence[str], kinds: Container[str] | None = None) -> list[int]:
    """The permutation that exchanges left and right, for all kinds of joint or only for these."""
    others = (opposite(name) if kinds is None or kind_of(name) in kinds else name for name in names)
    return [names.index(other if other in names else name) for name, other in zip(names, others, strict=True)]
