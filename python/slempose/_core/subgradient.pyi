from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

class Descent:
    def __init__(self, order: ArrayLike, rates: ArrayLike, shrinkage: float, averaging: float, /) -> None: ...

class HingeSample:
    def __init__(
        self,
        variables: Sequence[tuple[int, ArrayLike, ArrayLike]],
        pairs: Sequence[tuple[int, int, int, ArrayLike]],
        weight: float,
        /,
    ) -> None: ...

def hinge_loss(
    sample: HingeSample, bins: Sequence[ArrayLike], weights: ArrayLike, /
) -> tuple[float, NDArray[np.float32]]: ...
def minimise_hinge_loss(
    samples: Sequence[HingeSample], bins: Sequence[ArrayLike], smoothing: ArrayLike, descent: Descent, /
) -> tuple[NDArray[np.float32], NDArray[np.float32]]: ...
