"""What users get from the cascade of `cps`. It is kept apart so that naming it does not import the method."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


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
