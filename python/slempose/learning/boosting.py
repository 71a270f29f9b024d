"""Boosted trees for two classes: GentleBoost and discrete AdaBoost (Friedman et al., 2000)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose._core import boosting as _kernels
from slempose.io.archive import State, Stored

WINDOW_RUN = _kernels.WINDOW_RUN
_LEAF_COUNTS = (2, 4, 8, 16, 32, 64)


@dataclass(frozen=True, eq=False)
class BoostedTrees:
    """A sum of complete trees. Node n sends a row to 2n + 2 if its feature exceeds the threshold."""

    features: NDArray[np.int32]  # (trees, 2 ** depth - 1)
    thresholds: NDArray[np.float32]  # (trees, 2 ** depth - 1)
    leaves: NDArray[np.float32]  # (trees, 2 ** depth)

    @classmethod
    def fit(
        cls,
        rows: NDArray[np.uint8],
        positive: ArrayLike,
        *,
        rounds: int,
        depth: int = 1,
        weights: ArrayLike | None = None,
        discrete: bool = False,
        learning_rate: float = 1.0,
        kept_weight: float = 1.0,
        feature_share: float = 1.0,
        seed: int = 0,
        fewest_to_split: int = 10,
    ) -> "BoostedTrees":
        """Boost on `rows` (rows, features); a row is positive if its label is true or above 0.

        Each tree is grown on the heaviest rows that hold `kept_weight` of the weight, and on a random
        `feature_share` of the features. With `discrete`, a tree's leaves are plus or minus its vote.
        A node of fewer than `fewest_to_split` rows is a leaf.
        """
        if rows.dtype != np.uint8:
            raise TypeError(f"trees are fitted on bytes, not {rows.dtype}")
        positive = np.asarray(positive) > 0
        weights = np.ones(positive.shape) if weights is None else weights
        options = (discrete, learning_rate, kept_weight, feature_share, seed, fewest_to_split)
        return cls(*_kernels.fit(rows, positive, weights, rounds, depth, *options))

    def __len__(self) -> int:
        return len(self.leaves)

    def __getitem__(self, trees: slice) -> "BoostedTrees":
        return BoostedTrees(self.features[trees], self.thresholds[trees], self.leaves[trees])

    def margins(self, rows: ArrayLike) -> NDArray[np.float32]:
        """The sum of the trees for each row: an estimate of half the log odds of being positive."""
        return _kernels.margins(self.features, self.thresholds, self.leaves, rows)

    def window_margins(
        self, values: NDArray[np.uint8], offsets: ArrayLike, starts: ArrayLike
    ) -> NDArray[np.float32]:
        """Margins (runs, WINDOW_RUN) of runs of adjacent windows.

        Feature f of window i in run r is `values.flat[starts[r] + i + offsets[f]]`.
        `offsets` may have leading axes, for several layouts of the window; the result then has them too.
        Leaves are rounded to 1/127 of the largest.
        """
        trees = (self.features, self.thresholds, self.leaves)
        layouts = np.asarray(offsets)
        margins = _kernels.window_margins(
            *trees, values.reshape(-1), layouts.reshape(-1, layouts.shape[-1]), starts
        )
        return margins.reshape(*layouts.shape[:-1], *margins.shape[1:])

    def state(self) -> State:
        return {"features": self.features, "thresholds": self.thresholds, "leaves": self.leaves}

    @classmethod
    def from_state(cls, stored: Stored, feature_count: int) -> "BoostedTrees":
        leaves = stored.array("leaves", (None, None))
        stored.check(leaves.shape[1] in _LEAF_COUNTS, f"its trees have {leaves.shape[1]} leaves")
        nodes = (len(leaves), leaves.shape[1] - 1)
        features = stored.array("features", nodes, np.int32, within=(0, feature_count - 1))
        return cls(features, stored.array("thresholds", nodes, within=(0, np.inf)), leaves)


def balanced_weights(positive: NDArray[np.bool_]) -> NDArray[np.float64]:
    """For `BoostedTrees.fit`: each class weighs 1 in all."""
    return np.where(positive, 1 / positive.sum(), 1 / (~positive).sum())
