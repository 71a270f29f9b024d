import numpy as np
from numpy.typing import NDArray

def shape_context(
    edges: NDArray[np.uint8], dx: NDArray[np.int16], dy: NDArray[np.int16], cell: int
) -> NDArray[np.uint8]: ...
