import numpy as np
from numpy.typing import ArrayLike, NDArray

CUTS: int
WINDOW_RUN: int

def to_bins(rows: ArrayLike, cuts: ArrayLike, /) -> NDArray[np.uint8]: ...
def fit(
    rows: ArrayLike,
    positive: ArrayLike,
    weights: ArrayLike,
    rounds: int,
    depth: int,
    discrete: bool,
    learning_rate: float,
    kept_weight: float,
    feature_share: float,
    seed: int,
    fewest_to_split: int,
    /,
) -> tuple[NDArray[np.int32], NDArray[np.float32], NDArray[np.float32]]: ...
def margins(
    features: ArrayLike, thresholds: ArrayLike, leaves: ArrayLike, rows: ArrayLike, /
) -> NDArray[np.float32]: ...
def window_margins(
    features: ArrayLike,
    thresholds: ArrayLike,
    leaves: ArrayLike,
    values: ArrayLike,
    offsets: ArrayLike,
    starts: ArrayLike,
    /,
) -> NDArray[np.float32]: ...
