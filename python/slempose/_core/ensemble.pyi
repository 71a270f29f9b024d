from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Arrays: TypeAlias = Sequence[ArrayLike]

def decode(
    trees: Sequence[tuple[_Arrays, Sequence[tuple[int, int]], _Arrays, int | None, _Arrays]],
    joints: int,
    agreement: int,
    rounds: int,
    with_max_marginals: bool,
    /,
) -> tuple[list[int], float, float, list[list[int]], list[NDArray[np.float32]]]: ...
def decode_loops(scores: ArrayLike, ends: ArrayLike, pair_scores: ArrayLike, sweeps: int, /) -> list[int]: ...
