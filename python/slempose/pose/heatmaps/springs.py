"""Where each joint lies from its parent: a mixture of springs, as in Yang and Ramanan (CVPR 2011).

Unlike theirs, no spring of a mixture is preferred. A network has already learnt which poses are common, and
counting that twice costs accuracy on the others. The last spring is slack, at a fixed price, so that a limb
unlike all labelled ones is still possible.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError
from slempose.inference.dense import best_pose
from slempose.inference.grid_model import EdgeArrays, GridModel
from slempose.io.archive import State, Stored
from slempose.learning.clustering import k_means_from
from slempose.pose.crop import Points
from slempose.pose.examples import half_spans
from slempose.pose.skeleton import Skeleton

STRENGTH = 0.4
"""The weight of the springs against the maps."""
ANY_WAY = 90
"""From this many degrees of rotation, a subject has no usual way up."""

_TYPES, _TYPES_IF_TURNING = 8, 16
_POSES_PER_TYPE = 5
_POSES_FITTED = 2000
_LLOYD_STEPS = 12
_SLACK_PRICE = 4.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Springs:
    """In cells of the heat maps. The root's rows are not used."""

    parents: tuple[int, ...]
    rests: NDArray[np.float64]  # (joints, types, 2)
    variances: NDArray[np.float64]  # (joints, types, 2)
    size: float
    """That of a typical subject."""
    strength: float = STRENGTH

    @classmethod
    def fit(cls, skeleton: Skeleton, poses: Points, *, rotation: float = 0.0) -> Self:
        """From (poses, joints, 2), NaN where not labelled, each turned by up to `rotation` degrees."""
        size = _typical_size(skeleton, poses)
        most = _TYPES_IF_TURNING if rotation >= ANY_WAY else _TYPES
        types = most if rotation else int(np.clip(len(poses) // _POSES_PER_TYPE, 1, most))
        poses = _turned(poses, rotation)
        offsets = (poses - poses[:, skeleton.parents]).swapaxes(0, 1)
        rests, variances = zip(*(_mixture(each, types, size) for each in offsets), strict=True)
        return cls(parents=skeleton.parents, rests=np.array(rests), variances=np.array(variances), size=size)

    @property
    def bandwidth(self) -> float:
        """Over which a map is averaged to place a joint between cells. Labels are no surer than this."""
        return float(np.clip(0.1 * self.size, 1.5, 3))

    def best_cells(self, log_maps: NDArray[np.float32]) -> NDArray[np.int64]:
        """The x and y of each joint in the best pose, which is exact."""
        return best_pose(GridModel(log_maps[:, None], self.parents, self._edges)).points

    def pair_scores(self, joint: int, offsets: Points) -> NDArray[np.float64]:
        """The score of (..., 2) offsets from the joint's parent, under the best type."""
        strain = ((offsets[..., None, :] - self.rests[joint]) ** 2 / self.variances[joint]).sum(-1)
        return self.strength * (-self._prices - strain / 2).max(-1)

    @cached_property
    def _prices(self) -> NDArray[np.float64]:
        return np.append(np.zeros(self.rests.shape[1] - 1), _SLACK_PRICE)

    @cached_property
    def _edges(self) -> list[EdgeArrays | None]:
        return [
            EdgeArrays.mixture(self.strength / (2 * variances), rests, -self.strength * self._prices)
            if parent >= 0
            else None
            for parent, rests, variances in zip(self.parents, self.rests, self.variances, strict=True)
        ]

    def state(self) -> State:
        return {"rests": self.rests, "variances": self.variances, "size": self.size}

    @classmethod
    def from_state(cls, stored: Stored, parents: tuple[int, ...]) -> Self:
        rests = stored.array("rests", (len(parents), None, 2), np.float64)
        variances, size = stored.array("variances", rests.shape, np.float64), stored.value("size", float)
        sound = 1 <= rests.shape[1] <= _TYPES_IF_TURNING + 1 and variances.min() >= 1 and 0 < size < 1e6
        stored.check(
            sound and max(variances.max(), np.abs(rests).max()) < 1e6, "its springs are out of range"
        )
        return cls(parents=parents, rests=rests, variances=variances, size=size)


def _typical_size(skeleton: Skeleton, poses: Points) -> float:
    sizes = np.full(len(poses), np.nan)
    if skeleton.size_joints and set(skeleton.size_joints) <= set(skeleton.names):
        first, second = (poses[:, skeleton.names.index(name)] for name in skeleton.size_joints)
        sizes = np.linalg.norm(first - second, axis=1)
    if not (sizes > 0).any():
        sizes = half_spans(poses[:: 1 + len(poses) // _POSES_FITTED])
    if not (sizes > 0).any():
        raise InputError("the springs need at least one pose with two labelled joints in different places")
    return float(np.median(sizes[sizes > 0]))


def _turned(poses: Points, rotation: float) -> Points:
    if not rotation and len(poses) <= _POSES_FITTED:
        return poses
    chosen = poses[np.linspace(0, len(poses), _POSES_FITTED, endpoint=False).astype(int)]
    turns = np.exp(1j * np.radians(np.random.default_rng(0).uniform(-rotation, rotation, _POSES_FITTED)))
    turned = (chosen[..., 0] + 1j * chosen[..., 1]) * turns[:, None]
    return np.stack([turned.real, turned.imag], axis=-1)


def _mixture(offsets: Points, types: int, size: float) -> tuple[Points, Points]:
    """Rests and variances by k-means, with the slack spring last."""
    known = ~np.isnan(offsets).any(axis=1)
    if not known.any():
        return np.zeros((types + 1, 2)), np.full((types + 1, 2), 4 * size**2 + 1)
    points = offsets[known]
    by_angle = points[np.argsort(np.arctan2(points[:, 1], points[:, 0]), kind="stable")]
    start = by_angle[((np.arange(types) + 0.5) * len(points) / types).astype(int)]
    rests, nearest = k_means_from(points, start, _LLOYD_STEPS)
    members = np.arange(types)[:, None] == nearest
    counts = members.sum(axis=1, keepdims=True)
    # A cluster of few poses understates its spread, and a peak is never surer than about a cell.
    reach = (points**2).sum(axis=1).mean()
    variances = (members @ (points - rests[nearest]) ** 2 + 2 * 0.1 * reach) / (counts + 2) + 0.01 * reach + 1
    return np.vstack([rests, [0, 0]]), np.vstack([variances, np.full(2, 2 * reach + 4)])
