from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float32]
_Edge = tuple[_Floats, _Floats, int, _Floats]
_Model = tuple[_Floats, Sequence[int], Sequence[_Edge | None]]

def distance_transform(
    scores: _Floats, stiffness: Sequence[float], rest: Sequence[float]
) -> tuple[_Floats, NDArray[np.int32]]: ...
def max_product(model: _Model, max_marginals: bool) -> tuple[NDArray[np.int64], float, _Floats, float]: ...
def sum_product(model: _Model) -> tuple[_Floats, float]: ...
