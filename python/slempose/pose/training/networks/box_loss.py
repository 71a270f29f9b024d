"""What a locator's network learns: near each subject's middle, its box and how well that box fits.

The score is trained as a quality (Li et al., NeurIPS 2020), and boxes by their overlap (Rezatofighi et al.,
CVPR 2019) over a Gaussian's worth of cells (Liu et al., AAAI 2020), which needs few passes.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from slempose.pose.locators.network import STRIDE, UNIT
from slempose.pose.training.networks.scenes import SceneView

_SPREAD = 0.13  # of the Gaussian, in the box's sides
_POSITIVE = 0.35
_LEAST_SPREAD = 0.45 * STRIDE


def box_loss(outputs: Tensor, views: Sequence[SceneView]) -> dict[str, Tensor]:
    """`outputs` is (views, 5, cells, cells)."""
    parts = zip(*(_targets(view, outputs.shape[-1]) for view in views), strict=True)
    reaches, shares, negatives = (torch.from_numpy(np.array(each, np.float32)) for each in parts)
    logits, positive = outputs[:, 0], shares > 0
    found = UNIT * outputs[:, 1:].permute(0, 2, 3, 1)[positive].clamp(-5, 5).exp()
    overlap, generalised = _overlaps(found, reaches[positive])
    quality = torch.zeros_like(logits).index_put_((positive,), overlap.detach().clamp(min=0.05))
    entropy = functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    weights = torch.where(positive, shares, negatives) * (logits.sigmoid() - quality).square()
    total = shares.sum().clamp(min=1)
    return {
        "scores": 2 * (weights * entropy).sum() / total,
        "boxes": 2 * (shares[positive] * (1 - generalised)).sum() / total,
    }


def _targets(view: SceneView, cells: int) -> tuple[NDArray[np.float64], ...]:
    """For each cell: the distances to its subject's sides, its weight as a positive, and as a negative."""
    centres = STRIDE * (np.stack(np.meshgrid(*[np.arange(cells)] * 2), axis=-1) + 0.5)
    reaches, shares, nearness = (
        np.zeros((cells, cells, 4)),
        np.zeros((cells, cells)),
        np.zeros((cells, cells)),
    )
    for low, high in view.boxes.reshape(-1, 2, 2):
        spread = np.maximum(_SPREAD * (high - low), _LEAST_SPREAD)
        bump = np.exp(-0.5 * (((centres - (low + high) / 2) / spread) ** 2).sum(-1))
        bump /= bump.max()
        own = (bump >= _POSITIVE) & (bump > nearness)
        reaches[own] = np.concatenate([centres - low, high - centres], axis=-1)[own].clip(0.5)
        # A large subject has more cells, and counts for more, though far from in proportion.
        shares[own] = bump[own] / np.sqrt(bump[own].sum())
        nearness = np.maximum(nearness, bump)
    known = view.known[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]
    return reaches, shares, 0.3 * known * (1 - nearness / _POSITIVE).clip(0) ** 2


def _overlaps(found: Tensor, true: Tensor) -> tuple[Tensor, Tensor]:
    """Intersection over union, plain and generalised, of boxes given as distances from one point."""

    def area(reaches: Tensor) -> Tensor:
        return (reaches[:, :2] + reaches[:, 2:]).prod(1)

    shared, hull = area(torch.minimum(found, true)), area(torch.maximum(found, true))
    union = area(found) + area(true) - shared
    return shared / union, shared / union - (hull - union) / hull
