import numpy as np
from numpy.typing import NDArray

def aggregate(
    words: NDArray[np.uint16], residuals: NDArray[np.float32]
) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]: ...
def invert(
    words: NDArray[np.uint16],
    lengths: NDArray[np.uint8],
    signs: NDArray[np.uint8],
    starts: NDArray[np.uint32],
    word_counts: NDArray[np.uint16],
    pictures: NDArray[np.uint16],
    codes: NDArray[np.uint8],
) -> None: ...
def asmk_scores(
    words: NDArray[np.uint16],
    query_codes: NDArray[np.uint8],
    weights: NDArray[np.float32],
    starts: NDArray[np.uint32],
    word_counts: NDArray[np.uint16],
    pictures: NDArray[np.uint16],
    codes: NDArray[np.uint8],
) -> NDArray[np.float32]: ...
def match_features(
    words: NDArray[np.uint16],
    features: NDArray[np.int32],
    residuals: NDArray[np.float32],
    stored_words: NDArray[np.uint16],
    lengths: NDArray[np.float32],
    signs: NDArray[np.uint8],
    limit: float,
) -> NDArray[np.int32]: ...
def fit_affine(
    source: NDArray[np.float32], target: NDArray[np.float32], tolerance: float
) -> tuple[NDArray[np.float64], NDArray[np.intp]]: ...
def close_codes(
    groups: NDArray[np.uint16], codes: NDArray[np.uint8], most_distance: int
) -> NDArray[np.intp]: ...
