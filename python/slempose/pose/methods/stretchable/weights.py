"""The linear model: each feature's byte falls in a bin, and each bin has a weight."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from slempose._core import joint_pairs as _kernels
from slempose.inference import TimeTree
from slempose.io.archive import State, Stored
from slempose.pose.cascade.levels import Scores
from slempose.pose.methods.stretchable.cues import Bytes
from slempose.pose.methods.stretchable.features import (
    EDGE_FACTORS,
    EDGES,
    FACTORS,
    JOINT_FACTORS,
    LIMB_EDGES,
    SIDE_EDGES,
    STEP_FACTORS,
    FrameFeatures,
)

_FAR_SCORE = -1e3
"""Of a limb that is too long. It is finite, so that some pose always remains."""
_WEIGHT_RANGE = (-1e4, 1e4)


@dataclass(frozen=True, eq=False)
class FrameScores:
    joints: Sequence[Scores]
    edges: Sequence[Scores]
    """For EDGES."""


@dataclass(frozen=True, eq=False)
class Tables:
    """By the kind of factor, (features, 256): the weight of the bin that each byte falls in."""

    by_factor: Mapping[str, Scores]

    @classmethod
    def of(cls, weights: NDArray[np.floating], bins: Mapping[str, NDArray[np.intp]]) -> "Tables":
        scores = np.append(weights, _FAR_SCORE).astype(np.float32)  # The last is that of bin -1.
        return cls({factor: scores[own] for factor, own in bins.items()})

    def score(self, factor: str, features: Bytes) -> Scores:
        sums = _kernels.lookup_sums(features.reshape(len(features), -1), self.by_factor[factor])
        return sums.reshape(features.shape[1:])

    def score_frame(self, features: FrameFeatures) -> FrameScores:
        return FrameScores(
            list(map(self.score, JOINT_FACTORS, features.joints)),
            list(map(self.score, EDGE_FACTORS, features.edges)),
        )

    def score_step(self, features: Sequence[Bytes]) -> list[Scores]:
        return list(map(self.score, STEP_FACTORS, features))

    def state(self) -> State:
        return dict(self.by_factor)

    @classmethod
    def from_state(cls, stored: Stored) -> "Tables":
        shapes = {factor: (len(names), 256) for factor, names in FACTORS.items()}
        return cls(
            {factor: stored.array(factor, shape, within=_WEIGHT_RANGE) for factor, shape in shapes.items()}
        )


def tree_edges(joint: int) -> list[int]:
    """The tree that tracks a joint has all four limbs, and the left-right edge of that joint's kind."""
    return [*range(len(LIMB_EDGES)), len(LIMB_EDGES) + joint % len(SIDE_EDGES)]


def make_tree(joint: int, frames: Sequence[FrameScores], steps: Sequence[Scores]) -> TimeTree:
    edges = tree_edges(joint)
    return TimeTree(
        scores=[frame.joints for frame in frames],
        edges=[EDGES[edge] for edge in edges],
        pair_scores=[[frame.edges[edge] for edge in edges] for frame in frames],
        tracked=joint,
        time_scores=steps,
    )
