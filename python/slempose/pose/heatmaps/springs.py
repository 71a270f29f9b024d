"""Where each joint lies from its parent: a mixture of springs, as in Yang and Ramanan (CVPR 2011).

A joint's *type* is the spring that holds it, and depends on its parent's type. The last type is a slack
spring, so that a pose unlike all labelled ones costs only a bounded amount.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError
from slempose.inference import Edge, max_product
from slempose.io.archive import State, Stored
from slempose.pose.crop import Points
from slempose.pose.examples import half_spans
from slempose.pose.skeleton import Skeleton

STRENGTH = 0.3
"""A network has seen the whole subject, so its maps already hold much of what the springs know."""

_TYPES, _TYPES_IF_TURNING = 8, 16
_POSES_PER_TYPE = 5
_POSES_FITTED = 2000
_LLOYD_STEPS = 12
_SLACK_SHARE = 0.02
_PSEUDO_COUNT = 8.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Springs:
    """In cells of the heat maps. The root's rows are not used."""

    parents: tuple[int, ...]
    rests: NDArray[np.float64]  # (joints, types, 2)
    variances: NDArray[np.float64]  # (joints, types, 2)
    chances: NDArray[np.float64]  # (joints, parent's types, types)
    shares: NDArray[np.float64]  # (joints, types): the same, whatever the parent's type
    size: float
    """That of a typical subject."""
    strength: float = STRENGTH

    @classmethod
    def fit(cls, skeleton: Skeleton, poses: Points, *, rotation: float = 0.0) -> Self:
        """From (poses, joints, 2), NaN where not labelled, each turned by up to `rotation` degrees."""
        size = _typical_size(skeleton, poses)
        most = _TYPES_IF_TURNING if rotation >= 90 else _TYPES
        types = most if rotation else int(np.clip(len(poses) // _POSES_PER_TYPE, 1, most))
        poses = _turned(poses, rotation)
        offsets = poses - poses[:, skeleton.parents]
        # The root takes the type of its longest limb, so that its children agree on the way it faces.
        root = skeleton.parents.index(-1)
        lengths = np.nansum(np.linalg.norm(offsets, axis=-1), axis=0)
        offsets[:, root] = offsets[:, np.argmax(np.where(np.equal(skeleton.parents, root), lengths, -1))]
        rests, variances, labels = zip(
            *(_mixture(o, types, size) for o in offsets.swapaxes(0, 1)), strict=True
        )
        tables = [_tables(labels[parent], labels[i], types) for i, parent in enumerate(skeleton.parents)]
        return cls(
            parents=skeleton.parents,
            rests=np.array(rests),
            variances=np.array(variances),
            chances=np.array([chances for chances, _ in tables]),
            shares=np.array([shares for _, shares in tables]),
            size=size,
        )

    def best_cells(self, log_maps: NDArray[np.float32]) -> NDArray[np.int64]:
        """The x and y of each joint in the best pose, which is exact."""
        joints, rows, columns = log_maps.shape
        scores = np.broadcast_to(log_maps[:, None], (joints, self.rests.shape[1], rows, columns))
        return max_product(scores, self.parents, self._edges).points

    def pair_scores(self, joint: int, offsets: Points) -> NDArray[np.float64]:
        """The score of (..., 2) offsets from the joint's parent, under the best type."""
        strain = ((offsets[..., None, :] - self.rests[joint]) ** 2 / self.variances[joint]).sum(-1)
        return self.strength * (np.log(self.shares[joint]) + self._heights[joint] - strain / 2).max(-1)

    @cached_property
    def _heights(self) -> NDArray[np.float64]:
        return -np.log(self.variances).sum(-1) / 2

    @cached_property
    def _edges(self) -> list[Edge | None]:
        edges = [
            Edge(
                stiffness=self.strength / (2 * self.variances[joint]),
                rest=self.rests[joint],
                springs_of="child",
                type_scores=self.strength * (np.log(self.chances[joint]) + self._heights[joint]),
            )
            for joint in range(len(self.parents))
        ]
        return [None if parent < 0 else edge for parent, edge in zip(self.parents, edges, strict=True)]

    def state(self) -> State:
        names = ("rests", "variances", "chances", "shares", "size", "strength")
        return {name: getattr(self, name) for name in names}

    @classmethod
    def from_state(cls, stored: Stored, parents: tuple[int, ...]) -> Self:
        rests = stored.array("rests", (len(parents), None, 2), np.float64)
        joints, types, _ = rests.shape
        springs = cls(
            parents=parents,
            rests=rests,
            variances=stored.array("variances", rests.shape, np.float64),
            chances=stored.array("chances", (joints, types, types), np.float64),
            shares=stored.array("shares", (joints, types), np.float64),
            size=stored.value("size", float),
            strength=stored.value("strength", float),
        )
        positive = (springs.variances, springs.chances, springs.shares, springs.size, springs.strength)
        stored.check(
            1 <= types <= _TYPES_IF_TURNING + 1 and all(np.min(each) > 0 for each in positive),
            "its springs are out of range",
        )
        return springs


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


def _mixture(offsets: Points, types: int, size: float) -> tuple[Points, Points, NDArray[np.intp]]:
    """Rests and variances by k-means, with the slack spring last, and each offset's type or -1."""
    known = ~np.isnan(offsets).any(axis=1)
    labels = np.full(len(offsets), -1)
    if not known.any():
        return np.zeros((types + 1, 2)), np.full((types + 1, 2), 4 * size**2), labels
    points = offsets[known]
    by_angle = points[np.argsort(np.arctan2(points[:, 1], points[:, 0]), kind="stable")]
    rests = by_angle[((np.arange(types) + 0.5) * len(points) / types).astype(int)]
    for _ in range(_LLOYD_STEPS):
        nearest = np.argmin((rests**2).sum(1) - 2 * points @ rests.T, axis=1)
        members = np.arange(types)[:, None] == nearest
        counts = members.sum(axis=1, keepdims=True)
        rests = np.where(counts > 0, members @ points / counts.clip(1), rests)
    # A cluster of few poses understates its spread, and a peak is never surer than about a cell.
    reach = (points**2).sum(axis=1).mean()
    variances = (members @ (points - rests[nearest]) ** 2 + 2 * 0.1 * reach) / (counts + 2) + 0.01 * reach + 1
    labels[known] = nearest
    return np.vstack([rests, [0, 0]]), np.vstack([variances, np.full(2, 2 * reach + 4)]), labels


def _tables(
    parent: NDArray[np.intp], child: NDArray[np.intp], types: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    shares = np.bincount(child[child >= 0], minlength=types) + 0.5
    shares /= shares.sum()
    counts = np.tile(_PSEUDO_COUNT * shares, (types + 1, 1))
    both = (parent >= 0) & (child >= 0)
    np.add.at(counts, (parent[both], child[both]), 1)
    chances = (counts / counts.sum(axis=1, keepdims=True) + shares) / 2
    return np.column_stack([chances, np.full(types + 1, _SLACK_SHARE)]), np.append(shares, _SLACK_SHARE)
