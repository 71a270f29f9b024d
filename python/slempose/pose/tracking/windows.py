"""Revising poses in the light of their neighbours in time, in overlapping windows of bounded length."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.pose.poses import Poses
from slempose.pose.tracking.tracks import TrackerState


@dataclass(frozen=True, eq=False)
class Step:
    """A frame's result on its way through the tracker."""

    position: int
    """It grows by one with each frame that the run uses."""
    poses: Poses
    starts_scene: bool
    state: TrackerState | None
    observations: Sequence[Any] = ()
    """One per subject, until a temporal model has decoded them."""


Run = list[tuple[Step, int]]
"""One subject through consecutive frames of a scene: each frame's step, and the subject's row in it."""
Reviser = Callable[[Run], Mapping[str, NDArray[np.float64]]]
"""Gives a run's new values for some arrays of `Poses`, by name and time first."""


@dataclass(frozen=True)
class Revision:
    """Steps are revised in blocks of `length`, each in a window that reaches `margin` further both ways.

    Blocks start at multiples of `length`, so a resumed run has the windows of an unbroken one.
    """

    revise: Reviser
    length: int
    margin: int

    def __call__(self, steps: Iterable[Step]) -> Iterator[Step]:
        window: list[Step] = []
        done = 0
        for step in steps:
            window.append(step)
            block = window[done].position // self.length
            end = done + sum(each.position // self.length == block for each in window[done:])
            if len(window) - end >= max(self.margin, 1):
                yield from self._revised(window)[done:end]
                window, done = window[max(end - self.margin, 0) :], min(end, self.margin)
        if len(window) > done:
            yield from self._revised(window)[done:]

    def _revised(self, window: Sequence[Step]) -> list[Step]:
        changed: dict[Step, dict[str, Any]] = {step: {} for step in window}
        for run in _runs(window):
            for name, values in self.revise(run).items():
                for (step, row), value in zip(run, values, strict=True):
                    changed[step].setdefault(name, getattr(step.poses, name).copy())[row] = value
        return [replace(step, poses=replace(step.poses, **changed[step]), observations=()) for step in window]


def _runs(window: Sequence[Step]) -> Iterable[Run]:
    runs: dict[tuple[int, int, int], Run] = defaultdict(list)
    appearances: dict[int, int] = defaultdict(int)
    scenes = itertools.accumulate(step.starts_scene for step in window)
    for index, (step, scene) in enumerate(zip(window, scenes, strict=True)):
        for row, identity in enumerate(step.poses.ids()):
            absences = index - appearances[identity]
            runs[identity, scene, absences].append((step, row))
            appearances[identity] += 1
    return runs.values()
