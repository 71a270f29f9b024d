from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

CONTOUR_TRACKS: int
EMBEDDING_SIZE: int

def region_affinities(
    openness: ArrayLike, regions: ArrayLike, count: int, radius: int, /
) -> NDArray[np.float32]: ...
def split_groups(
    points: ArrayLike, sizes: ArrayLike, groups: ArrayLike, count: int, /
) -> NDArray[np.int32]: ...
def trace_contours(segments: ArrayLike, spacing: float, /) -> list[NDArray[np.float32]]: ...
def contour_support(
    points: ArrayLike, contour_of_point: ArrayLike, sticks: ArrayLike, near: float, far: float, /
) -> NDArray[np.uint8]: ...
def stick_means(
    maps: ArrayLike, sticks: ArrayLike, samples: int, offsets: ArrayLike, /
) -> NDArray[np.float32]: ...
def region_shapes(superpixels: ArrayLike, sticks: ArrayLike, /) -> NDArray[np.float32]: ...
def pair_columns(
    parents: Sequence[ArrayLike],
    children: Sequence[ArrayLike],
    parent_of_pair: ArrayLike,
    child_of_pair: ArrayLike,
    reach: float,
    width: int,
    /,
) -> NDArray[np.uint8]: ...
