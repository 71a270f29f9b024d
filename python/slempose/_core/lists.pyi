from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

def decode(
    parents: Sequence[int],
    states: Sequence[ArrayLike],
    pairs: Sequence[ArrayLike],
    with_max_marginals: bool,
    /,
) -> tuple[list[int], float, list[NDArray[np.float32]], float]: ...
