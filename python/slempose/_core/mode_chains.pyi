import numpy as np
from numpy.typing import ArrayLike, NDArray

def best_layouts(
    filters: ArrayLike,
    templates: ArrayLike,
    dilations: ArrayLike,
    windows: ArrayLike,
    stiffness: ArrayLike,
    rest: ArrayLike,
    maps: ArrayLike,
    modes: ArrayLike,
    bonus: ArrayLike,
) -> tuple[NDArray[np.float32], NDArray[np.int32], NDArray[np.float32]]: ...
def layout_patches(
    templates: ArrayLike, dilations: ArrayLike, maps: ArrayLike, cells: ArrayLike, side: int
) -> NDArray[np.float32]: ...
