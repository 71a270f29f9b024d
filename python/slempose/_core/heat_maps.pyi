import numpy as np
from numpy.typing import ArrayLike, NDArray

def mean_shift(
    chances: ArrayLike, cells: ArrayLike, bandwidth: float, bounded: bool, /
) -> NDArray[np.float64]: ...
def mass_near(chances: ArrayLike, points: ArrayLike, radius: float, /) -> NDArray[np.float64]: ...
