from typing import Any

import numpy as np
from numpy.typing import NDArray

BYTE_TILE_ROWS: int
MAX_BYTE_WIDTH: int

def byte_tile_size(width: int, /) -> int: ...
def make_byte_copies(vectors: NDArray[Any], tiles: NDArray[np.uint8]) -> None: ...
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
    byte_copies: NDArray[np.uint8] | None = None,
) -> tuple[NDArray[np.int64], NDArray[np.float32]]: ...
