"""Max-margin training of the six trees, by averaged stochastic subgradient descent."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from slempose._core.joint_pairs import OUT_OF_REACH
from slempose._core.subgradient import Descent, HingeSample, minimise_hinge_loss
from slempose.errors import InputError
from slempose.pose.cascade.channels import Plane
from slempose.pose.limbs.grid import ANGLES, Array
from slempose.pose.methods.stretchable.candidates import from_lattice
from slempose.pose.methods.stretchable.cues import Bytes, FrameCues
from slempose.pose.methods.stretchable.features import (
    EDGE_FACTORS,
    EDGES,
    FACTORS,
    JOINT_FACTORS,
    JOINTS,
    LIMB_EDGES,
    PLACES,
    STEP_FACTORS,
    FrameFeatures,
    step_features,
)
from slempose.pose.methods.stretchable.weights import Tables, tree_edges
from slempose.pose.training.run import TrainingRun

_BINS = 16
_TREND_SHARE, _BEND_SHARE = 2.0, 0.3
_GEOMETRY = ("length", "side gap", "distance", "flow error")
_KEPT_CANDIDATES = 2 * (20, 60, 120)
_SNIPPET = 4
_FREE_CELLS, _WRONG_CELLS = 2.5, 7.0
_STEP = 0.01
_AVERAGING = 2


@dataclass(frozen=True, eq=False)
class LabelledClip:
    """Consecutive labelled frames, in which each joint's first candidate is the one nearest its label."""

    frames: Sequence[FrameFeatures]
    steps: Sequence[Sequence[Bytes]]
    losses: Sequence[Sequence[Plane]]
    """By frame, joint and candidate: from 0 at the label to 1 where it is wrong."""

    @classmethod
    def of(
        cls, frames: Sequence[FrameCues], labels: Array, hand_filters: Plane, random: np.random.Generator
    ) -> "LabelledClip":
        """Keeps a random share of the other candidates, which are so close together that few are needed."""
        thinned, losses = [], []
        for frame, points in zip(frames, labels, strict=True):
            misses = [
                np.linalg.norm(from_lattice(nodes) - point, axis=1)
                for nodes, point in zip(frame.nodes, points, strict=True)
            ]
            kept = [
                np.r_[own.argmin(), random.permutation(len(own))[:count]]
                for own, count in zip(misses, _KEPT_CANDIDATES, strict=True)
            ]
            thinned.append(
                replace(frame, nodes=_take(frame.nodes, kept), detected=_take(frame.detected, kept))
            )
            excess = [
                (own - max(own[0], _FREE_CELLS)) / (_WRONG_CELLS - _FREE_CELLS) for own in _take(misses, kept)
            ]
            losses.append([own.clip(0, 1).astype(np.float32) for own in excess])
        steps = [step_features(*pair) for pair in pairwise(thinned)]
        return cls([FrameFeatures.of(frame, hand_filters) for frame in thinned], steps, losses)

    def snippets(self) -> Iterator["LabelledClip"]:
        """Short runs of frames, left out where a true limb is beyond reach."""
        for start in range(0, len(self.frames), _SNIPPET):
            run = slice(start, start + _SNIPPET)
            frames = self.frames[run]
            if all(
                limb[0, 0, 0] != OUT_OF_REACH for frame in frames for limb in frame.edges[: len(LIMB_EDGES)]
            ):
                yield LabelledClip(frames, self.steps[run][: len(frames) - 1], self.losses[run])

    def tree(self, joint: int) -> HingeSample:
        """The tree that tracks `joint`, for the solver. Its variables go by frame, then by joint."""
        kind, firsts = list(FACTORS).index, range(0, len(self.frames) * len(JOINTS), len(JOINTS))
        variables = [
            (kind(factor), features, losses)
            for frame, by_joint in zip(self.frames, self.losses, strict=True)
            for factor, features, losses in zip(JOINT_FACTORS, frame.joints, by_joint, strict=True)
        ]
        pairs = [
            (kind(EDGE_FACTORS[edge]), first + EDGES[edge][0], first + EDGES[edge][1], frame.edges[edge])
            for first, frame in zip(firsts, self.frames, strict=True)
            for edge in tree_edges(joint)
        ]
        pairs += [
            (kind(STEP_FACTORS[joint]), before + joint, after + joint, step[joint])
            for (before, after), step in zip(pairwise(firsts), self.steps, strict=True)
        ]
        return HingeSample(variables, pairs, 1 / len(self.frames))

    def factors(self) -> Iterator[tuple[str, Bytes]]:
        for frame in self.frames:
            yield from zip((*JOINT_FACTORS, *EDGE_FACTORS), (*frame.joints, *frame.edges), strict=True)
        for step in self.steps:
            yield from zip(STEP_FACTORS, step, strict=True)


@dataclass(frozen=True, eq=False)
class Binning:
    bins: dict[str, NDArray[np.intp]]
    """By the kind of factor, (features, 256): each byte's place in the vector of weights; -1 forbids it."""
    smoothing: Array
    """(weights, weights): spreads a step over neighbouring bins, so that the weights vary smoothly."""

    @classmethod
    def fit(
        cls, clips: Sequence[LabelledClip], unused: Collection[str], random: np.random.Generator
    ) -> "Binning":
        """Equal bins over what is usual among true joints or among all. `unused` features get just one."""
        samples: dict[str, list[Bytes]] = {factor: [] for factor in FACTORS}
        for factor, features in (each for clip in clips for each in clip.factors()):
            flat = features.reshape(len(features), -1)
            samples[factor].append(flat[:, [0, int(random.integers(flat.shape[1]))]])
        bins: dict[str, list[NDArray[np.intp]]] = {factor: [] for factor in FACTORS}
        blocks: list[Array] = []
        for factor, names in FACTORS.items():
            values = np.array(samples[factor] or np.zeros((1, len(names), 2)))
            for name, own in zip(names, values.transpose(1, 2, 0), strict=True):
                local, block = (np.zeros(256, int), np.zeros((1, 1))) if name in unused else _bins(name, own)
                bins[factor].append(local + sum(map(len, blocks)))
                blocks.append(block)
        for limb in EDGE_FACTORS[:2]:
            bins[limb][0][OUT_OF_REACH] = -1
        return cls({factor: np.array(own) for factor, own in bins.items()}, block_diag(*blocks))


def fit_tables(
    clips: Sequence[LabelledClip], unused: Collection[str], epochs: int, shrinkage: float, run: TrainingRun
) -> Tables:
    """Each step trains one tree on one snippet: the truth must beat every choice by that choice's loss."""
    random = run.random("descent")
    snippets = [snippet for clip in clips for snippet in clip.snippets()]
    if not snippets:
        raise InputError("every labelled arm is too long for its box; the boxes must frame the torso")
    total, reached = (sum(len(each.frames) for each in runs) for runs in (clips, snippets))
    run.report(f"learning from {reached} of {total} frames; in or beside the others, a limb is out of reach")
    binning = Binning.fit(snippets, unused, random)
    samples = [snippet.tree(joint) for snippet in snippets for joint in range(len(JOINTS))]
    # Each epoch gives a snippet to the next of its six trees.
    visits = [(random.permutation(len(snippets)), epoch) for epoch in range(epochs)]
    order = np.concatenate(
        [numbers * len(JOINTS) + (numbers + epoch) % len(JOINTS) for numbers, epoch in visits]
    )
    rates = np.repeat(_STEP / np.sqrt(1 + np.arange(epochs)), len(snippets))
    weights, losses = minimise_hinge_loss(
        samples, list(binning.bins.values()), binning.smoothing, Descent(order, rates, shrinkage, _AVERAGING)
    )
    run.report(f"hinge loss per frame, by epoch: {losses.reshape(epochs, -1).mean(axis=1).round(3)}")
    return Tables.of(weights, binning.bins)


def _bins(name: str, values: Bytes) -> tuple[NDArray[np.intp], Array]:
    """Each byte's bin, and the block of the smoothing matrix. `values` is (true and random, samples)."""
    byte = np.arange(256)
    if name == "place":
        return byte.clip(0, PLACES**2 - 1), np.kron(*[_nearness(PLACES, 0.9)] * 2).astype(float)
    if name == "angle":
        return byte % ANGLES, _nearness(ANGLES, 1.5, circular=True)
    low, high = np.quantile(values, 0.01, axis=1).min(), np.quantile(values, 0.99, axis=1).max()
    bins = ((byte - low) * _BINS // (high - low + 1)).clip(0, _BINS - 1).astype(int)
    # A step also tilts all bins together, so that a trend carries on into bins that are rarely met.
    trend = _TREND_SHARE * np.outer(*[np.linspace(-1, 1, _BINS)] * 2)
    if name in _GEOMETRY:
        return bins, trend + _nearness(_BINS, 0.12 * _BINS)
    block = trend + _BEND_SHARE * _nearness(_BINS, 0.2 * _BINS)
    if name.endswith("contours"):  # A bin of its own says that no contour applies.
        return np.where(byte, bins + 1, 0), block_diag(_BEND_SHARE, block)
    return bins, block


def _nearness(count: int, spread: float, circular: bool = False) -> Array:
    gaps = np.abs(np.subtract.outer(np.arange(count), np.arange(count)))
    return np.exp(-0.5 * ((np.minimum(gaps, count - gaps) if circular else gaps) / spread) ** 2)


def _take(arrays: Sequence[np.ndarray], chosen: Sequence[NDArray[np.intp]]) -> list[np.ndarray]:
    return [array[rows] for array, rows in zip(arrays, chosen, strict=True)]
