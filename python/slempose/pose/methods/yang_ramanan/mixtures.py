"""The weights: a filter and a spring for each type of each part, and a score for each pair of types."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from slempose._core.hog import filter_responses
from slempose.inference import Edge
from slempose.io.archive import State, Stored
from slempose.learning.clustering import cluster_means
from slempose.pose.arms.halves import Floats, Singles
from slempose.pose.methods.yang_ramanan.features import CHANNELS, SIDE
from slempose.pose.methods.yang_ramanan.parts import PARENTS, PARTS, offsets

Integers = NDArray[np.int64]

LEAST_STIFFNESS = 0.01
_EDGES = np.arange(PARTS - 1)


class Terms(NamedTuple):
    """What a pose's score is linear in: patches that meet filters, and values that meet `scalars`."""

    filter_ids: Integers
    patches: Singles
    scalar_ids: Integers
    values: Floats


@dataclass(frozen=True)
class Mixtures:
    filters: Singles  # (parts, types, SIDE, SIDE, CHANNELS)
    springs: Singles  # (parts - 1, types, 2, 2): costs of the squared stretch and of the stretch; x and y
    pairs: Singles  # (parts - 1, the parent's types, the child's)
    bias: float
    anchors: Singles  # (parts - 1, types, 2): the mean offset from the parent, in cells
    seen: NDArray[np.bool_]  # like `pairs`; the others are forbidden

    @classmethod
    def untrained(cls, cells: Floats, types: Integers) -> "Mixtures":
        """From where the parts (people, parts, 2) of labelled people lie, and their types."""
        count = int(types.max()) + 1
        anchors = list(map(cluster_means, offsets(cells).transpose(1, 0, 2), types.T[1:]))
        seen = np.zeros((PARTS - 1, count, count), bool)
        seen[_EDGES, types[:, PARENTS[1:]], types[:, 1:]] = True
        springs = np.zeros((PARTS - 1, count, 2, 2), np.float32)
        springs[:, :, 0] = LEAST_STIFFNESS
        filters = np.zeros((PARTS, count, SIDE, SIDE, CHANNELS), np.float32)
        return cls(
            filters, springs, np.zeros(seen.shape, np.float32), 0.0, np.array(anchors, np.float32), seen
        )

    @property
    def scalars(self) -> Floats:
        return np.concatenate([self.springs.ravel(), self.pairs.ravel(), [self.bias]])

    def with_weights(self, filters: Singles, scalars: Singles) -> "Mixtures":
        return replace(
            self,
            filters=filters.reshape(self.filters.shape),
            springs=scalars[: self.springs.size].reshape(self.springs.shape),
            pairs=scalars[self.springs.size : -1].reshape(self.pairs.shape),
            bias=float(scalars[-1]),
        )

    def respond(self, features: Singles) -> Singles:
        """(parts, types, rows, cols)."""
        responses = filter_responses(features, self.filters.reshape(-1, SIDE, SIDE, CHANNELS))
        return responses.reshape(PARTS, -1, *responses.shape[1:])

    @cached_property
    def edges(self) -> list[Edge | None]:
        """Completing the square turns a spring's linear term into a shift of its rest."""
        stiffness, slope = self.springs[:, :, 0], self.springs[:, :, 1]
        shift = slope / (2 * stiffness)
        tables = np.where(self.seen, self.pairs + (stiffness * shift**2).sum(axis=-1)[:, None], -np.inf)
        tables[0] += self.bias
        return [None] + [
            Edge(stiffness=each, rest=rest, springs_of="child", type_scores=table)
            for each, rest, table in zip(stiffness, self.anchors - shift, tables, strict=True)
        ]

    def terms(self, features: Singles, types: Integers, cells: Integers) -> Terms:
        """Of the pose whose parts have `types`, and lie on `cells` (parts, 2)."""
        count = self.filters.shape[1]
        stretch = offsets(cells) - self.anchors[_EDGES, types[1:]]
        spring_ids = 4 * (_EDGES * count + types[1:])[:, None] + np.arange(4)
        pair_ids = np.ravel_multi_index((_EDGES, types[list(PARENTS[1:])], types[1:]), self.pairs.shape)
        return Terms(
            filter_ids=np.arange(PARTS) * count + types,
            patches=np.array([features[y : y + SIDE, x : x + SIDE] for x, y in cells]).reshape(PARTS, -1),
            scalar_ids=np.append(spring_ids, self.springs.size + np.append(pair_ids, self.pairs.size)),
            values=np.append(-np.hstack([stretch**2, stretch]), np.ones(PARTS)),
        )

    def state(self) -> State:
        return {
            "filters": self.filters.astype(np.float16),
            **{name: getattr(self, name) for name in ("springs", "pairs", "bias", "anchors", "seen")},
        }

    @classmethod
    def from_state(cls, stored: Stored) -> "Mixtures":
        filters = stored.array("filters", (PARTS, None, SIDE, SIDE, CHANNELS))
        each = (PARTS - 1, filters.shape[1])
        springs, seen = stored.array("springs", (*each, 2, 2)), stored.array("seen", (*each, each[1]), bool)
        stored.check((springs[:, :, 0] > 0).all(), "a spring has no stiffness")
        stored.check(seen.size and seen.any(axis=2).all(), "a type allows none of its child's types")
        pairs, anchors = stored.array("pairs", seen.shape), stored.array("anchors", (*each, 2))
        return cls(filters, springs, pairs, stored.value("bias", float), anchors, seen)
