from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose._core.subgradient import Descent

_Lists = Sequence[tuple[ArrayLike, ArrayLike]]

def refine(
    states: ArrayLike, split: Sequence[int], covered: Sequence[int], scores: ArrayLike, top: int, left: int, /
) -> tuple[NDArray[np.int32], NDArray[np.float32]]: ...

class LevelModel:
    def __init__(
        self,
        parents: Sequence[int],
        grid: Sequence[int],
        axes: ArrayLike,
        rests: ArrayLike,
        score_ranges: ArrayLike,
        reach: float,
        /,
    ) -> None: ...
    def table_shapes(self) -> list[list[int]]: ...
    def features(self, pose: Sequence[Sequence[int]], scores: Sequence[float], /) -> list[list[int]]: ...
    def max_marginals(self, weights: ArrayLike, lists: _Lists, /) -> list[NDArray[np.float32]]: ...
    def filtering_loss(
        self, weights: ArrayLike, lists: _Lists, truth: Sequence[int], /
    ) -> tuple[float, NDArray[np.float32]]: ...
    def minimise_filtering_loss(
        self,
        samples: Sequence[_Lists],
        truths: Sequence[Sequence[int]],
        start: ArrayLike,
        descent: Descent,
        /,
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]: ...
