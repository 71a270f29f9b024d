import numpy as np
from numpy.typing import ArrayLike, NDArray

class DualSolver:
    def __init__(
        self,
        filters: ArrayLike,
        coupling: ArrayLike,
        scalars: ArrayLike,
        variances: ArrayLike,
        floors: ArrayLike,
    ) -> None: ...
    def add(
        self,
        filter_ids: ArrayLike,
        patches: ArrayLike,
        scalar_ids: ArrayLike,
        values: ArrayLike,
        losses: ArrayLike,
        cost: float,
    ) -> None: ...
    def visit(self, examples: ArrayLike) -> float: ...
    def __len__(self) -> int: ...
    def filters(self) -> NDArray[np.float32]: ...
    def scalars(self) -> NDArray[np.float32]: ...
