"""What poses are likely before the picture is seen: springs, angle tables, locations and lengths."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from slempose.inference import Edge
from slempose.io.archive import State, Stored
from slempose.pose.crop import linear_weights
from slempose.pose.limbs import grid
from slempose.pose.limbs.grid import ANGLES, PARENTS, PARTS, SIDE, Array

LENGTH_RANGE = (0, 10 * SIDE)
_COARSE_SIDE = SIDE // 4
_ANGLE_BANDWIDTH = 0.8 * grid.ANGLE_STEP
_PLACE_BANDWIDTH = 2.5
_PSEUDO_COUNT = 10.0
_LEAST_VARIANCE = 1.0
_UNIFORM_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class LimbPrior:
    """Smoothed statistics of labelled sticks. The first axis is the part; the root's springs are unused."""

    rests: Array
    """(parts, parent's angle, 2): the mean offset from the parent's anchor, in cells."""
    variances: Array
    """(parts, parent's angle, 2): its variance along x and y."""
    angle_scores: Array
    """(parts, parent's angle, angle): log p(angle | parent's angle) - log p(angle)."""
    coarse_places: Array
    """(parts, angle, 20, 20): log p(angle, anchor)."""
    lengths: Array
    """(parts, angle): the mean length in cells. Limbs that point inwards are foreshortened."""

    @classmethod
    def fit(cls, sticks: Array, *, gaussian_angles: bool = False) -> Self:
        """From sticks (subjects, parts, 2, 2) in grid coordinates, and their mirror images.

        A part's angle given its parent's is a smoothed table, or else a Gaussian on their difference.
        """
        sticks = grid.with_mirror_images(sticks)
        radians = grid.directions(sticks)
        nearness = np.exp(
            (np.cos(radians[..., None] - grid.ANGLE_STEP * np.arange(ANGLES)) - 1) / _ANGLE_BANDWIDTH**2
        )
        shares = nearness / nearness.sum(axis=-1, keepdims=True)
        parts = []
        for part, parent in enumerate(PARENTS):
            own, parents = shares[:, part], shares[:, max(parent, 0)]
            offsets = sticks[:, part, 0] - sticks[:, max(parent, 0), 0]
            length = grid.stick_lengths(sticks[:, part])
            bends = radians[:, part] - radians[:, max(parent, 0)]
            pairs = _gaussian_pairs(bends) * len(own) if gaussian_angles else parents.T @ own
            parts.append(
                (
                    *_fit_springs(offsets, radians[:, max(parent, 0)], parents),
                    _fit_angles(pairs, own),
                    _fit_places(sticks[:, part, 0], own),
                    (length @ own + _PSEUDO_COUNT * np.median(length)) / (own.sum(axis=0) + _PSEUDO_COUNT),
                )
            )
        return cls(*map(np.array, zip(*parts, strict=True)))

    @cached_property
    def places(self) -> NDArray[np.float32]:
        """(parts, angles, 80, 80): the location priors on the full grid."""
        position = (np.arange(SIDE) + 0.5) * _COARSE_SIDE / SIDE - 0.5
        blend = linear_weights(position.clip(0, _COARSE_SIDE - 1), np.arange(_COARSE_SIDE))
        return (blend @ self.coarse_places @ blend.T).astype(np.float32)

    def edges(self, spring_weight: float, angle_weight: float) -> list[Edge | None]:
        return [
            Edge(stiffness=spring_weight / (2 * variances), rest=rests, type_scores=angle_weight * table)
            if parent >= 0
            else None
            for parent, rests, variances, table in zip(
                PARENTS, self.rests, self.variances, self.angle_scores, strict=True
            )
        ]

    def sticks(self, states: NDArray[np.int64]) -> Array:
        return grid.to_sticks(states, self.lengths[np.arange(PARTS), states[..., 0]])

    def state(self) -> State:
        return {field.name: getattr(self, field.name).astype(np.float32) for field in fields(self)}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        def array(name: str, *tail: int, within: tuple[float, float] | None = None) -> Array:
            return stored.array(name, (PARTS, ANGLES, *tail), np.float64, within=within)

        return cls(
            array("rests", 2),
            array("variances", 2, within=(1e-6, np.inf)),
            array("angle_scores", ANGLES),
            array("coarse_places", _COARSE_SIDE, _COARSE_SIDE, within=(-1e3, 1e3)),
            array("lengths", within=LENGTH_RANGE),
        )


def _fit_springs(offsets: Array, radians: Array, shares: Array) -> tuple[Array, Array]:
    """A Gaussian in the parent's frame for each of its angles, shrunk towards one that all angles share."""
    local = np.stack([(offsets * axis(radians)).sum(axis=1) for axis in (grid.across, grid.along)], axis=1)
    counts = shares.sum(axis=0)[:, None] + _PSEUDO_COUNT
    means = (shares.T @ local + _PSEUDO_COUNT * local.mean(axis=0)) / counts
    squares = (shares.T @ local**2 + _PSEUDO_COUNT * (local**2).mean(axis=0)) / counts
    axes = np.stack([grid.ACROSS, grid.ALONG], axis=1)
    # The distance transform needs a penalty that is separable in x and y, so correlation is dropped.
    variances = np.einsum("ak,akx->ax", squares - means**2, axes**2)
    return np.einsum("ak,akx->ax", means, axes), variances + _LEAST_VARIANCE


def _gaussian_pairs(bends: Array) -> Array:
    """(parent's angle, angle): the chances under one wrapped Gaussian on the angle between them."""
    mean = np.angle(np.exp(1j * bends).sum())
    variance = np.mean(np.angle(np.exp(1j * (bends - mean))) ** 2) + _ANGLE_BANDWIDTH**2
    angles = grid.ANGLE_STEP * np.arange(ANGLES)
    density = np.exp(-(np.angle(np.exp(1j * (angles - angles[:, None] - mean))) ** 2) / (2 * variance))
    return density / density.sum()


def _fit_angles(pairs: Array, shares: Array) -> Array:
    overall = (1 - _UNIFORM_SHARE) * shares.mean(axis=0) + _UNIFORM_SHARE / ANGLES
    counts = pairs + _PSEUDO_COUNT * overall
    return np.log(counts / counts.sum(axis=1, keepdims=True) / overall)


def _fit_places(anchors: Array, shares: Array) -> Array:
    centres = (np.arange(_COARSE_SIDE) + 0.5) * SIDE / _COARSE_SIDE - 0.5
    across, down = (np.exp(-0.5 * ((each[:, None] - centres) / _PLACE_BANDWIDTH) ** 2) for each in anchors.T)
    density = np.stack([(down.T * share) @ across for share in shares.T]) + 1e-12
    return np.log((1 - _UNIFORM_SHARE) * density / density.sum() + _UNIFORM_SHARE / density.size)
