"""What users get from the cascade of `cps`. It is kept apart so that naming it does not import the method."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import InputError
from slempose.pose.crop import Placement
from slempose.pose.limbs.grid import ANGLES, SIDE, nearest_states


@dataclass(frozen=True, kw_only=True, eq=False)
class CascadeLevel:
    """The states that one level of a cascade keeps. The mappings go by the name of the limb."""

    grid: tuple[int, ...]
    """The level's numbers of angles, rows and columns."""
    states: Mapping[str, NDArray[np.int32]]
    """(states, 3): angle, row and column."""
    limbs: Mapping[str, NDArray[np.float64]]
    """(states, 2, 2): each state as a stick of the usual length, in the picture's pixels."""
    margins: Mapping[str, NDArray[np.float32]]
    """(states,): the score of the best pose through each state, less that of the best pose."""
    placement: Placement
    """`to_image((column, row))` gives the pixel in the middle of one of the level's cells."""

    @property
    def removed(self) -> dict[str, float]:
        """The share of all states that is gone after this level, from 0 to 1."""
        return {limb: 1 - len(states) / math.prod(self.grid) for limb, states in self.states.items()}

    def keeps(self, limb: str, stick: ArrayLike) -> bool:
        """Whether the state of a stick (2, 2) in pixels, inner end first, is among the limb's survivors."""
        if limb not in self.states:
            raise InputError(f"there is no limb {limb!r}; choose from {', '.join(self.states)}")
        if np.shape(stick) != (2, 2) or not np.isfinite(stick).all():
            raise InputError(f"a stick must be the finite x and y of its two ends, not {stick!r}")
        covered = np.floor_divide((ANGLES, SIDE, SIDE), self.grid)
        finest = nearest_states((self.placement.from_image(stick) + 0.5) * covered[:0:-1] - 0.5)
        return bool((self.states[limb] == finest // covered).all(axis=1).any())
