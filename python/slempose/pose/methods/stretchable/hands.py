"""The two hand detectors: linear filters on the skin map and on motion edges, at 24 rotations."""

from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from slempose.learning.ranking import TemplateRanker
from slempose.pose.cascade.channels import Plane
from slempose.pose.crop import linear_weights
from slempose.pose.limbs import grid
from slempose.pose.limbs.grid import ANGLES
from slempose.pose.methods.stretchable.candidates import Nodes

_ALONG, _ACROSS = np.mgrid[-5:5, -3:4].reshape(2, -1)
"""A filter's taps, in nodes from the wrist."""
FILTERS_SHAPE = (2, len(_ALONG))
_RADIUS = 6
_RIVALS = 12
_COST = 0.003


def respond(filters: Plane, maps: NDArray[np.uint8], wrists: Nodes) -> Plane:
    """(2, wrists): each filter's best score over the rotations, on its own map."""
    turned = np.einsum("mt,atp->mpa", filters, _rotations())
    return (_patches(maps, wrists) @ turned).max(axis=2)


def fit_filters(
    wrists: Iterable[tuple[NDArray[np.uint8], Nodes, int, int]], random: np.random.Generator
) -> Plane:
    """From (maps, candidates, the true one's position, the forearm's angle), against random candidates."""
    rankers = [TemplateRanker(FILTERS_SHAPE[1:], _COST) for _ in range(FILTERS_SHAPE[0])]
    for maps, candidates, true, angle in wrists:
        chosen = candidates[[true, *random.integers(len(candidates), size=_RIVALS)]]
        rotations = _rotations()[[angle, *random.integers(ANGLES, size=_RIVALS)]]
        for ranker, windows in zip(
            rankers, np.einsum("mwp,wtp->mwt", _patches(maps, chosen), rotations), strict=True
        ):
            ranker.add(windows)
    filters = np.array([ranker.solve(random) for ranker in rankers])
    # Scores then lie between -1 and 1.
    return filters / (np.abs(filters).sum(axis=1, keepdims=True) + np.float32(1e-9))


def _patches(maps: NDArray[np.uint8], nodes: Nodes) -> Plane:
    padded = np.pad(
        maps.astype(np.float32) / np.float32(255), ((0, 0), (_RADIUS, _RADIUS), (_RADIUS, _RADIUS))
    )
    windows = sliding_window_view(padded, (2 * _RADIUS + 1,) * 2, axis=(1, 2))
    return windows[:, nodes[:, 1], nodes[:, 0]].reshape(len(maps), len(nodes), -1)


@cache
def _rotations() -> Plane:
    """(angles, taps, nodes of an upright patch): bilinear weights."""
    places = _ALONG[:, None] * grid.ALONG[:, None] + _ACROSS[:, None] * grid.ACROSS[:, None]
    weights = linear_weights(places, np.arange(-_RADIUS, _RADIUS + 1))
    return (
        (weights[:, :, 1, :, None] * weights[:, :, 0, None])
        .reshape(ANGLES, len(_ALONG), -1)
        .astype(np.float32)
    )
