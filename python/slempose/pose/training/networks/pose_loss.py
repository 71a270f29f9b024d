"""What a pose network learns: where each joint is, whether it can be seen, and where the subject ends."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from slempose.backbones.graph import Graph, Layer
from slempose.pose.networks.architectures import MAPS, SIDES, VISIBILITY
from slempose.pose.skeleton import Skeleton
from slempose.pose.training.networks.samples import Sample
from slempose.pose.training.networks.starts import random_weights
from slempose.pose.training.networks.views import View

_JUST_OUTSIDE = 0.2
_SWAP_PRICE = 0.15  # in nats a joint: sides that are not known are still usually right


class Targets(NamedTuple):
    """For a batch of views; positions are shares of the side, and NaN is unknown."""

    points: NDArray[np.float64]
    extents: NDArray[np.float64]
    visible: NDArray[np.float64]
    present: NDArray[np.bool_]
    knows_sides: NDArray[np.bool_]

    @classmethod
    def of(cls, samples: Sequence[Sample], views: Sequence[View]) -> "Targets":
        extents = np.array([view.extent for view in views])
        extents[[not sample.knows_extent for sample in samples]] = np.nan
        return cls(
            np.array([view.points for view in views]),
            extents,
            np.array([view.visible for view in views]),
            np.array([sample.present for sample in samples]),
            np.array([sample.knows_sides for sample in samples]),
        )


@dataclass(frozen=True)
class PoseLoss:
    skeleton: Skeleton
    subcells: int
    """Each position of the last layer scores this many cells a side."""
    spread: float = 1.0
    """Of a joint's target, in cells."""

    @property
    def _limbs(self) -> list[tuple[int, int]]:
        return [(joint, parent) for joint, parent in enumerate(self.skeleton.parents) if parent >= 0]

    def fitted_to(
        self, graph: Graph, earlier: Sequence[str], features: str, random: np.random.Generator
    ) -> Graph:
        """`graph` with outputs for this skeleton. What it has learnt of the `earlier` joints is kept.

        Visibility is read from the layer `features`.
        """

        def output(name: str, source: str, wanted: Sequence[str], known: Sequence[str], block: int) -> Layer:
            shape = block * len(wanted), graph.shapes()[source].channels, 1
            layer = Layer(name, "convolve", (source,), "", *random_weights(random, 0.1)(name, shape))
            for new, old in ((row, known.index(each)) for row, each in enumerate(wanted) if each in known):
                for ours, theirs in zip(layer.weights, graph[name].weights, strict=True):
                    ours[new * block : (new + 1) * block] = theirs[old * block : (old + 1) * block]
            return layer

        names, whole = self.skeleton.names, VISIBILITY in graph.outputs
        # Having to find the middle of each limb too teaches what a limb looks like.
        maps = [*names, *SIDES, *[""] * len(self._limbs)]
        layers = (
            output(MAPS, graph[MAPS].inputs[0], maps, [*earlier, *SIDES * whole], self.subcells**2),
            output(VISIBILITY, features, [*names, ""], [*earlier, ""] * whole, 1),
        )
        return graph.with_layers(*layers).giving([MAPS, VISIBILITY])

    def for_use(self, graph: Graph) -> Graph:
        """Without the maps that serve only in training."""
        kept = (len(self.skeleton.names) + len(SIDES)) * self.subcells**2
        filters, biases = graph[MAPS].weights
        return graph.with_layers(replace(graph[MAPS], filters=filters[:kept], biases=biases[:kept]))

    def __call__(self, outputs: Sequence[Tensor], targets: Targets) -> dict[str, Tensor]:
        joints = len(self.skeleton.names)
        maps = functional.pixel_shuffle(outputs[0].contiguous(), self.subcells)
        logs = maps.flatten(2).log_softmax(-1).view_as(maps)
        joint_logs, side_logs, limb_logs = logs.split([joints, len(SIDES), len(self._limbs)], 1)
        points = self._likelier_sides(joint_logs.detach(), targets)
        surprise, count = self._cross_entropy(joint_logs, points)
        limb_surprise, limb_count = self._cross_entropy(limb_logs, points[:, self._limbs].mean(axis=2))
        # Where there is nobody, no place is likelier than another.
        empty = joint_logs[torch.from_numpy(~targets.present)]
        total = surprise.sum() + 0.5 * limb_surprise.sum() - 0.3 * empty.mean((2, 3)).sum()
        weight = count.sum() + 0.5 * limb_count.sum() + 0.3 * len(empty) * joints
        return {
            "joints": total / weight.clamp(min=1),
            "extents": 0.25 * self._extent_loss(side_logs, targets.extents),
            **_visibility_losses(outputs[1], joint_logs.detach(), targets),
        }

    def _cross_entropy(self, logs: Tensor, points: NDArray[np.float64]) -> tuple[Tensor, Tensor]:
        """For each view and map, with whether its point counts."""
        usable = torch.from_numpy(np.asarray((np.abs(points - 0.5) < 0.5 + _JUST_OUTSIDE).all(axis=-1)))
        across, down = self._bumps(points, logs.shape[-1]).unbind(-2)
        return -((logs * across[..., None, :]).sum(-1) * down).sum(-1) * usable, usable

    def _bumps(self, shares: NDArray[np.float64], cells: int) -> Tensor:
        """A Gaussian along one axis for each share. One just outside goes on the edge."""
        centres = torch.from_numpy(np.nan_to_num(shares).clip(0, 1) * cells - 0.5).float()
        logits = -0.5 * ((torch.arange(cells) - centres[..., None]) / self.spread) ** 2
        return logits.clamp(min=-30).softmax(-1)  # Denormal numbers would be slow.

    def _likelier_sides(self, logs: Tensor, targets: Targets) -> NDArray[np.float64]:
        """Where the labels may name sides by their place in the picture, the network has a say."""
        points, rows = targets.points.copy(), np.flatnonzero(~targets.knows_sides)
        swapped = points[rows][:, self.skeleton.mirror_order]
        (kept, count), (other, _) = (
            self._cross_entropy(logs[rows], each) for each in (points[rows], swapped)
        )
        better = (other.sum(1) + _SWAP_PRICE * count.sum(1) < kept.sum(1)).numpy()
        points[rows[better]] = swapped[better]
        return points

    def _extent_loss(self, logs: Tensor, extents: NDArray[np.float64]) -> Tensor:
        """A side of the box fixes one coordinate, so the network may choose where it touches."""
        marginals = torch.stack([logs[:, side].logsumexp(1 + side % 2) for side in range(len(SIDES))], 1)
        known = torch.from_numpy(~np.isnan(extents))
        surprise = -(marginals * self._bumps(extents, logs.shape[-1])).sum(-1)
        return (surprise * known).sum() / known.sum().clamp(min=1)


def _visibility_losses(logits: Tensor, joint_logs: Tensor, targets: Targets) -> dict[str, Tensor]:
    """Each joint's visibility is read where the network puts the joint."""
    pooled = joint_logs.shape[-1] // logits.shape[-1]
    weights = functional.avg_pool2d(joint_logs.clamp(min=-30).exp(), pooled, divisor_override=1)
    known = torch.from_numpy(~np.isnan(targets.visible) & targets.present[:, None])
    wanted = torch.from_numpy(np.nan_to_num(targets.visible)).float()
    entropy = functional.binary_cross_entropy_with_logits
    seen = entropy((logits[:, :-1] * weights).sum((2, 3)), wanted, known.float(), reduction="sum")
    present = entropy(logits[:, -1].mean((1, 2)), torch.from_numpy(targets.present).float())
    return {"visibility": seen / known.sum().clamp(min=1), "presence": present}
