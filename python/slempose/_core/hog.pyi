import numpy as np
from numpy.typing import NDArray

def hog(image: NDArray[np.uint8], cell: int) -> NDArray[np.float32]: ...
def filter_responses(
    features: NDArray[np.floating], filters: NDArray[np.floating]
) -> NDArray[np.float32]: ...
