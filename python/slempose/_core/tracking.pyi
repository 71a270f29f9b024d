import numpy as np
from numpy.typing import ArrayLike, NDArray

FILTER_COLUMNS: int

def pose_distances(
    points: ArrayLike,
    weights: ArrayLike,
    other_points: ArrayLike,
    other_weights: ArrayLike,
    mirror_order: ArrayLike,
) -> NDArray[np.float64]: ...
def best_matching(gains: ArrayLike) -> NDArray[np.int64]: ...
def filter_joints(
    states: NDArray[np.float64],
    points: ArrayLike,
    confidence: ArrayLike,
    seconds: float,
    size: float,
    measurement: float,
    acceleration: float,
    outlier: float,
    leap: float,
) -> None: ...
def exchanged_sides(
    spans: ArrayLike, weights: ArrayLike, free_step: float, exchange_cost: float
) -> NDArray[np.bool_]: ...
