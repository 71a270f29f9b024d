"""The wrong limbs that a detector must tell from the true one."""

from dataclasses import dataclass

import numpy as np

from slempose.pose.limbs.grid import Array, along, directions


@dataclass(frozen=True, kw_only=True)
class NegativeSampler:
    """Other subjects' true limbs, some of them moved to this limb's anchor. Lengths are in cells.

    A detector thus learns only what the priors do not already say.
    """

    moved_every: int
    spread: float
    """Of the noise that shifts a whole stick."""
    end_spread: float = 0.0
    length: float
    """Sticks are compared at this one length, since a window has none."""
    least_gap: float
    """A stick is wrong if an end is further than this from the true stick's."""

    def draw(self, truth: Array, population: Array, count: int, random: np.random.Generator) -> Array:
        """At least `count` wrong sticks."""
        wrong = np.empty((0, 2, 2))
        while len(wrong) < count:
            drawn = population[random.integers(len(population), size=2 * count)]
            drawn[:: self.moved_every] += truth[0] - drawn[:: self.moved_every, :1]
            drawn += random.normal(0, self.spread, (len(drawn), 1, 2))
            if self.end_spread:
                drawn += random.normal(0, self.end_spread, drawn.shape)
            gaps = np.linalg.norm(self._at_length(drawn) - self._at_length(truth), axis=-1).max(axis=-1)
            wrong = np.concatenate([wrong, drawn[gaps > self.least_gap]])
        return wrong

    def _at_length(self, sticks: Array) -> Array:
        anchors = sticks[..., 0, :]
        return np.stack([anchors, anchors + self.length * along(directions(sticks))], axis=-2)
