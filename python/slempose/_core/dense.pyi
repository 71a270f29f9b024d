from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float32]
_Edge = tuple[_Floats, _Floats, bool, _Floats]

def distance_transform(
    scores: _Floats, stiffness: Sequence[float], rest: Sequence[float]
) -> tuple[_Floats, NDArray[np.int32]]: ...
def max_product(
    scores: _Floats, parents: Sequence[int], edges: Sequence[_Edge | None], max_marginals: bool
) -> tuple[list[list[int]], float, _Floats]: ...
def sum_product(
    scores: _Floats, parents: Sequence[int], edges: Sequence[_Edge | None]
) -> tuple[_Floats, float]: ...
