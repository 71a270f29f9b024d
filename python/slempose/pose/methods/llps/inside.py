"""The winning mode's maps, which the search never holds whole, computed again for `explain`."""

import numpy as np

from slempose.inference import Edge, max_product
from slempose.pose.arms.halves import Singles
from slempose.pose.methods.llps.chains import PARTS, TEMPLATES, Chains, patches
from slempose.pose.methods.llps.features import GRID


def mode_maps(chains: Chains, mode: int, maps: Singles) -> tuple[Singles, Singles]:
    """The filters' scores and the max-marginals on one level's maps, each (parts, 1, rows, columns)."""
    cells = np.indices(GRID.shape[::-1], np.int32).T
    scores = np.empty((len(PARTS), 1, *GRID.shape), np.float32)
    for x, y in cells.reshape(-1, 2):
        seen = patches(maps, np.tile(cells[y, x], (len(PARTS), 1)))
        scores[:, 0, y, x] = np.bincount(
            TEMPLATES[:, 0], np.einsum("tyxc,tyxc->t", chains.filters[mode], seen)
        )
    stiffness, rest, windows = (
        each[mode][:, None, None] for each in (chains.stiffness, chains.rest, chains.windows)
    )
    pulls = (stiffness[..., 0, :] * (cells - rest[..., 0, :]) ** 2).sum(axis=-1)
    inside = ((cells >= windows[..., :2]) & (cells < windows[..., :2] + windows[..., 2:])).all(axis=-1)
    springs = zip(chains.stiffness[mode, 1:, 1], chains.rest[mode, 1:, 1], strict=True)
    best = max_product(
        scores + np.where(inside, -pulls, -np.inf)[:, None],
        range(-1, len(PARTS) - 1),
        [None, *(Edge(stiffness=own, rest=offset) for own, offset in springs)],
        max_marginals=True,
    )
    assert best.max_marginals is not None
    return scores, best.max_marginals + chains.biases[mode]
