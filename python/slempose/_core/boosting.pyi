import numpy as np
from numpy.typing import ArrayLike, NDArray

WINDOW_RUN: int

_Trees = tuple[NDArray[np.int32], NDArray[np.float32], NDArray[np.float32]]

def fit_floats(
    rows: ArrayLike,
    positive: ArrayLike,
    weights: ArrayLike,
    rounds: int,
    depth: int,
    discrete: bool,
    learning_rate: float,
    kept_weight: float,
    feature_share: float,
    min_split: int,
    seed: int,
    /,
) -> _Trees: ...
def fit_bytes(
    rows: ArrayLike,
    positive: ArrayLike,
    weights: ArrayLike,
    rounds: int,
    depth: int,
    discrete: bool,
    learning_rate: float,
    kept_weight: float,
    feature_share: float,
    min_split: int,
    seed: int,
    /,
) -> _Trees: ...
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
