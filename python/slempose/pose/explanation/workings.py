"""What a method computed on its way to one subject's pose."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from slempose.pose.crop import Placement, Points
from slempose.pose.limbs.survivors import CascadeLevel

Maps = Mapping[str, NDArray[np.float32]]
"""By the part's name, (types, rows, columns). A type is a limb's angle, or one of a part's filters."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ModeChoice:
    """Which of its typical arms, or modes, a model chose for one side."""

    mode: int
    """The winner, counted from 0. Pictures count from 1."""
    chances: NDArray[np.float64]
    """(modes,): the mode filter's first guess."""
    scores: NDArray[np.float64]
    """(modes,): the score of each mode's best layout; -inf where the filter ruled the mode out."""
    points: Points
    """(parts, 2): the winner's layout from nose to wrist, in the picture's pixels."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Workings:
    """A method leaves empty what it does not compute. In maps, -inf marks a state that was ruled out."""

    scores: Maps = field(default_factory=dict)
    """What each part's detector or heat map makes of each state, without the other parts."""
    max_marginals: Maps = field(default_factory=dict)
    """The score of the best whole pose through each state."""
    marginals: Maps = field(default_factory=dict)
    """The log probability of each state, for methods that decode by sum-product."""
    placements: Mapping[str, Placement] = field(default_factory=dict)
    """By part: `to_image((column, row))` gives the pixel of a cell of its maps."""
    levels: Sequence[CascadeLevel] = ()
    """The cascade's survivors, coarsest first."""
    modes: Mapping[str, ModeChoice] = field(default_factory=dict)
    """For "left" and "right"."""


def placement_of(to_image: Callable[[Points], Points]) -> Placement:
    """From any affine function that carries cells (n, 2) to pixels."""
    origin, *steps = to_image(np.array([[0.0, 0], [1, 0], [0, 1]]))
    return Placement(np.column_stack([*(step - origin for step in steps), origin]))
