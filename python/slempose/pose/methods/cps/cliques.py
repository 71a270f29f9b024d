"""Boosted clique potentials: one ensemble for each kind of edge, shared by left and right."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from slempose._core import cues as _kernels
from slempose.inference import ListResult, max_product_on_lists
from slempose.io.archive import State, Stored
from slempose.learning.boosting import WINDOW_RUN, BoostedTrees
from slempose.pose.cascade.channels import Channels
from slempose.pose.cascade.detectors import RIGHT_PARTS, Responses
from slempose.pose.cascade.levels import REACH, Scores, Survivors
from slempose.pose.cascade.pruner import Pruner
from slempose.pose.limbs.grid import PARENTS, SIDE
from slempose.pose.methods.cps.cues import COLUMN_CUES, ImageCues, Limbs

EDGE_KINDS = {1: "neck", 2: "shoulder", 3: "shoulder", 4: "elbow", 5: "elbow"}
"""By the child's part number."""
_PAIRS_AT_ONCE = 127 * WINDOW_RUN


@dataclass(frozen=True, eq=False)
class Pairs:
    """The states of a part and of its parent, whose frames are at the place where it expects the part."""

    parents: Limbs
    children: Limbs

    def within_reach(self) -> NDArray[np.bool_]:
        dx, dy = (
            self.parents.frames[:, axis, None] - self.children.frames[:, axis].copy() for axis in (0, 1)
        )
        return dx * dx + dy * dy < (REACH * SIDE) ** 2

    def columns(
        self, parents: NDArray[np.integer], children: NDArray[np.integer], width: int
    ) -> NDArray[np.uint8]:
        """(features, width), with a column for each of these pairs."""
        return _kernels.pair_columns(self.parents, self.children, parents, children, REACH * SIDE, width)

    def scores(self, trees: BoostedTrees) -> Scores:
        """(parent's states, own states). Pairs out of reach are not evaluated, and score below all others."""
        near = self.within_reach()
        parents, children = (
            index[near] for index in np.broadcast_arrays(*np.indices(near.shape, np.int32, sparse=True))
        )
        margins = np.empty(len(parents), np.float32)
        for first in range(0, len(parents), _PAIRS_AT_ONCE):
            chunk = slice(first, first + _PAIRS_AT_ONCE)
            count = len(margins[chunk])
            columns = self.columns(parents[chunk], children[chunk], count + -count % WINDOW_RUN)
            margins[chunk] = column_margins(trees, columns)[:count]
        scores = np.full(near.shape, margins.min(initial=0) - 1, np.float32)
        scores[near] = margins
        return scores


def column_margins(trees: BoostedTrees, columns: NDArray[np.uint8]) -> Scores:
    """The ensemble's margin for each column of (features, a multiple of WINDOW_RUN)."""
    features, width = columns.shape
    return trees.window_margins(columns, width * np.arange(features), np.arange(0, width, WINDOW_RUN)).ravel()


def describe_pairs(
    cues: ImageCues, survivors: Sequence[Survivors], responses: Responses, rests: Scores
) -> dict[int, Pairs]:
    """By the child's part number."""
    described = {(part, part in RIGHT_PARTS) for part in EDGE_KINDS} | {(0, False), (0, True)}
    limbs = {
        (part, mirrored): cues.describe(part, survivors, responses, mirrored) for part, mirrored in described
    }
    pairs = {}
    for part in EDGE_KINDS:
        mirrored = part in RIGHT_PARTS
        parents = limbs[PARENTS[part], mirrored]
        frames = parents.frames.copy()
        frames[:, :2] += rests[part, survivors[PARENTS[part]].states[:, 0]] * (-1 if mirrored else 1, 1)
        pairs[part] = Pairs(parents._replace(frames=frames), limbs[part, mirrored])
    return pairs


def surviving_pairs(
    pruner: Pruner, channels: Channels
) -> tuple[Responses, list[list[Survivors]], dict[int, Pairs]]:
    """Contours and segments are costly, so only the last level's survivors meet them."""
    responses, levels = pruner.prune(channels)
    pairs = describe_pairs(ImageCues.of(channels), levels[-1], responses, pruner.cascade.geometry.rests)
    return responses, levels, pairs


@dataclass(frozen=True, eq=False)
class Cliques:
    by_kind: dict[str, BoostedTrees]

    def decode(self, pairs: dict[int, Pairs]) -> ListResult:
        """A pose's score is the plain sum of its five edges' margins."""
        scores = [pairs[part].scores(self.by_kind[kind]) for part, kind in EDGE_KINDS.items()]
        counts = [len(scores[0]), *(table.shape[1] for table in scores)]
        return max_product_on_lists(
            [np.zeros(n) for n in counts], PARENTS, [None, *scores], max_marginals=True
        )

    def state(self) -> State:
        return {kind: trees.state() for kind, trees in self.by_kind.items()}

    @classmethod
    def from_state(cls, stored: Stored) -> "Cliques":
        return cls(
            {
                kind: BoostedTrees.from_state(stored.section(kind), len(COLUMN_CUES))
                for kind in EDGE_KINDS.values()
            }
        )
