"""Where each joint may be: nodes of a lattice of every second cell, proposed by the CPS cascade."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.pose.cascade.channels import Plane
from slempose.pose.cascade.levels import Cascade, Level, Survivors, to_sticks
from slempose.pose.cascade.pruner import Pruner
from slempose.pose.limbs import grid
from slempose.pose.limbs.grid import Array

Nodes = NDArray[np.int32]
"""(candidates, 2): column and row on the lattice."""

CELLS_PER_NODE = 2
NODES = grid.SIDE // CELLS_PER_NODE
COARSE_LEVEL, LATTICE_LEVEL = 3, 5
"""The cascade stops at the level whose cells are the lattice's nodes."""
_IS_ARM = np.arange(grid.PARTS) >= grid.LEFT_UPPER_ARM
_ARM_STATES = 400
_SHOULDERS, _ELBOWS, _WRISTS = 80, 250, 500
_UPPER_ARM_CELLS = (8, 12, 16)
_RING = np.concatenate([3.5 * grid.ALONG[::2], 7 * grid.ALONG])
# The 5, 25, 50 and 75% quantiles of forearm length in JHMDB's training clips.
_FOREARM_CELLS = np.array([4.4, 8.6, 11.6, 13.9])
_FOREARM_STEPS = np.unique(
    np.rint(np.multiply.outer(_FOREARM_CELLS / CELLS_PER_NODE, grid.ALONG)).reshape(-1, 2), axis=0
).astype(int)


def to_lattice(cells: NDArray[np.floating]) -> Array:
    return (cells.astype(float) + 0.5) / CELLS_PER_NODE - 0.5


def from_lattice(nodes: NDArray[np.number]) -> Array:
    return (nodes.astype(float) + 0.5) * CELLS_PER_NODE - 0.5


def on_lattice(maps: NDArray[np.floating]) -> Plane:
    """The mean around each node, of maps that cover the crop."""
    return cv2.resize(maps, (NODES, NODES), interpolation=cv2.INTER_AREA)


def relaxed(pruner: Pruner) -> Pruner:
    """With lists of a fixed length for the arms: thresholds that were tuned on stills drop raised ones."""
    levels = [
        Level(
            level.weights,
            np.where(_IS_ARM, np.float32(-100), level.alphas),
            np.where(_IS_ARM, np.int32(_ARM_STATES), level.most_states),
        )
        for level in pruner.cascade.levels
    ]
    return Pruner(pruner.detectors, Cascade(pruner.cascade.geometry, levels))


def propose(levels: Sequence[Sequence[Survivors]], colours: Plane) -> list[Nodes]:
    """For shoulder, elbow and wrist, left then right. `colours` is skin and clothing on the lattice."""
    bodily = cv2.blur(colours, (3, 3))
    bodily = (bodily / (bodily.max(axis=(0, 1)) + 1e-6)).sum(axis=2)
    candidates = []
    for upper, fore in grid.ARMS:
        # The coarser level still holds the unusual poses that the finer one has dropped.
        anchors = {
            part: [_ranked(levels, level, part, 0) for level in (LATTICE_LEVEL, COARSE_LEVEL)]
            for part in (upper, fore)
        }
        ends = [_ranked(levels, COARSE_LEVEL, upper, length) for length in _UPPER_ARM_CELLS]
        # No detector searches for an elbow across the body, so a ring around the shoulder is added.
        ring = _distinct(np.rint(anchors[upper][0][0] + _RING))
        elbows = _best_of_each([*anchors[fore], *ends, ring], _ELBOWS)
        wrists = _distinct((elbows[:, None] + _FOREARM_STEPS).reshape(-1, 2))
        wrists = wrists[np.argsort(-bodily[wrists[:, 1], wrists[:, 0]], kind="stable")[:_WRISTS]]
        candidates += [_best_of_each(anchors[upper], _SHOULDERS), elbows, wrists]
    return candidates


def _ranked(levels: Sequence[Sequence[Survivors]], level: int, part: int, length: float) -> Nodes:
    """The points `length` cells along a part's surviving states, the likeliest first."""
    states, margins = levels[level][part]
    points = to_lattice(to_sticks(states[np.argsort(-margins, kind="stable")], level, length)[:, 1])
    return _distinct(np.floor(points + 0.5))


def _best_of_each(rankings: Sequence[Nodes], count: int) -> Nodes:
    ranks = np.concatenate([np.arange(len(nodes)) for nodes in rankings])
    return _distinct(np.concatenate(rankings)[np.argsort(ranks, kind="stable")])[:count]


def _distinct(points: NDArray[np.number]) -> Nodes:
    nodes = points.clip(0, NODES - 1).astype(np.int32)
    return nodes[np.sort(np.unique(nodes @ (1, NODES), return_index=True)[1])]
