import numpy as np
from numpy.typing import ArrayLike, NDArray

def directions(pool: ArrayLike, x: ArrayLike, visits: ArrayLike, ridge: float) -> NDArray[np.float32]: ...
def counts(
    gram: ArrayLike, products: ArrayLike, squares: ArrayLike, visits: ArrayLike, ridge: float
) -> NDArray[np.float32]: ...
