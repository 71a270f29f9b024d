"""The labelled subjects that a method learns from: which are usable, and a look at each."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from slempose.errors import InputError, SlemposeWarning
from slempose.io.images import Rgb
from slempose.pose.boxes import Boxes, bounds
from slempose.pose.examples import Example, Scene
from slempose.pose.pictures import map_examples
from slempose.runtime import progress

Seen = TypeVar("Seen")
Split = tuple[list[Example], list[Example]]
"""For training, and for validation."""

_LIMB_MARGIN = 0.08
_CROWN, _LEGS, _FLANK = 0.35, 1.7, 0.2  # in torso lengths: above the eyes, below the hips, beside the joints


def fully_labelled(
    examples: Sequence[Example],
    lacks: Callable[[Example], Sequence[str]],
    purpose: str = "training",
    *,
    least: int = 1,
    remedy: str = "",
) -> list[Example]:
    """The examples for which `lacks` names nothing. Warns of the others, and refuses too few."""
    lacking = list(map(lacks, examples))
    usable = [example for example, names in zip(examples, lacking, strict=True) if not names]
    counts = Counter(name for names in lacking for name in names)
    missing = ", ".join(f"{name} is missing in {count}" for name, count in counts.most_common())
    if len(usable) < least:
        raise InputError(
            f"{purpose} needs at least {least} fully labelled {'person' if least == 1 else 'people'}, "
            f"and there are {len(usable)}{f' ({missing})' if missing else ''}: label more"
            + (f", or {remedy}" if usable and remedy else "")
        )
    if missing:
        message = f"{len(examples) - len(usable)} of {len(examples)} people are left out: {missing}"
        warnings.warn(message, SlemposeWarning, stacklevel=2)
    return usable


def fully_labelled_split(
    training: Sequence[Example],
    validation: Sequence[Example],
    lacks: Callable[[Example], Sequence[str]],
    purpose: str = "training",
    *,
    least: int = 1,
    remedy: str = "",
) -> Split:
    """`fully_labelled` on both sides. If that empties the validation side, training gives up its last few."""
    if held_out := [example for example in validation if not lacks(example)]:
        return fully_labelled(training, lacks, purpose, least=least, remedy=remedy), held_out
    usable = fully_labelled(training, lacks, purpose, least=least + 1, remedy=remedy)
    kept = max(least, len(usable) * 9 // 10)
    return usable[:kept], usable[kept:]


def look_at(
    examples: Sequence[Example | Scene], look: Callable[[int, Rgb], Seen], description: str
) -> list[Seen]:
    """`look(position, picture)` for each example, in their order. Each file is decoded once."""
    seen = dict(progress(map_examples(look, examples), description, len(examples)))
    return [seen[row] for row in range(len(examples))]


def extent_of(example: Example, *, people: bool) -> Boxes:
    """The labelled box around the whole subject, or a guess at it from the joints."""
    if example.extent is not None:
        return example.extent
    box = bounds(example.points(list(example.joints)))
    if not people:
        return box + _LIMB_MARGIN * (box[2:] - box[:2]).max() * np.array([-1, -1, 1, 1])
    has_legs = any(name.endswith("ankle") for name in example.joints)
    torso = example.box[3] - example.box[1]
    return box + torso * np.array([-_FLANK, -_CROWN, _FLANK, _FLANK if has_legs else _LEGS])
