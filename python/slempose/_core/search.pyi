from typing import Any

import numpy as np
from numpy.typing import NDArray

def top_k(
    queries: NDArray[np.float32],
    vectors: NDArray[Any],
    live: NDArray[np.uint8],
    k: int,
    *,
    kernel: str = "linear",
    gamma: float = 0.0,
    query_terms: NDArray[np.float64] | None = None,
    terms: NDArray[np.float32] | None = None,
    scales: NDArray[np.float32] | None = None,
    candidates: NDArray[np.int64] | None = None,
) -> tuple[NDArray[np.int64], NDArray[np.float32]]: ...
