"""Clustering the training arms into modes, and what follows from the clusters alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from slempose.learning.clustering import cluster_means, k_means, memberships
from slempose.pose.arms import halves as arms
from slempose.pose.arms.halves import Floats
from slempose.pose.arms.mode_filter import GIST, SOFTNESS, ModeFilter, Samples, jittered_boxes
from slempose.pose.methods.llps.chains import Chains
from slempose.pose.methods.llps.samples import AlignedCrop
from slempose.runtime import map_shown

BOX_JITTER = 0.05
"""Added to training boxes, in their widths: the aligner is more exact on people it has learnt from."""
_BALANCE = 0.75


def arm_shapes(halves: Floats) -> Floats:
    """What modes are clustered by, for halves in their true boxes: the arm, and how far out it starts."""
    shoulder = halves[:, 1:2]
    return np.concatenate([0.7 * shoulder, halves[:, 2:] - shoulder], axis=1).reshape(len(halves), -1)


@dataclass(frozen=True)
class Modes:
    people: Sequence[AlignedCrop]
    labels: NDArray[np.intp]  # (2 * people,)
    centres: Floats  # (modes, 4, 2)
    shares: Floats  # (people, 2, modes): soft labels

    @classmethod
    def cluster(cls, people: Sequence[AlignedCrop], count: int, random: np.random.Generator) -> "Modes":
        halves = np.concatenate([person.crop.halves for person in people])
        labels = k_means(arm_shapes(halves), count, random)
        centres = cluster_means(halves, labels)
        shares = memberships(arm_shapes(halves), arm_shapes(centres), SOFTNESS)
        return cls(people, labels, centres, shares.reshape(len(people), 2, count))

    def draw(self, random: np.random.Generator, *, balanced: bool = True) -> list[AlignedCrop]:
        """The people of one pass, shuffled. If `balanced`, those with a rare arm come more often."""
        rarity = (np.bincount(self.labels) ** (-_BALANCE * balanced))[self.labels].reshape(-1, 2).max(axis=1)
        # Systematic sampling: everyone's count is within one of what is expected.
        marks = np.floor(np.cumsum(rarity / rarity.mean()) + random.random()).astype(int)
        drawn = np.repeat(np.arange(len(rarity)), np.diff(marks, prepend=0))
        return [self.people[i] for i in random.permutation(drawn)]

    def fit_filter(self, random: np.random.Generator) -> ModeFilter:
        boxes = [jittered_boxes(person.box, random) for person in self.people]

        def describe(index: int) -> Samples:
            gists = [GIST.describe(self.people[index].crop.image, box) for box in boxes[index]]
            return np.concatenate(gists), np.tile(self.shares[index], (len(gists), 1))

        return ModeFilter.fit(map_shown(describe, range(len(boxes)), "describing"))

    def untrained_chains(self, random: np.random.Generator) -> Chains:
        """Windows and springs that fit the arms as they lie in jittered boxes, on the level of their size."""
        halves = []
        for crop, box in self.people:
            step = np.append(random.normal(0, BOX_JITTER, 2), arms.step_between(box, crop.true_box)[2])
            halves.append(arms.to_halves(crop.points, arms.moved(box, step)))
        return Chains.untrained(np.concatenate(halves), self.labels)
