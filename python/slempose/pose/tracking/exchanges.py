"""The moments at which two tracks are likeliest to have exchanged their subjects."""

import heapq
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from slempose._core.tracking import pose_distances
from slempose.pose.poses import Poses
from slempose.pose.tracking.steadying import sizes_of

_JITTER = 0.05  # of a pose between frames, in subject sizes
_DRIFT = 0.5  # of a hidden subject, in sizes a second
_LEAST_DOUBT = 0.15
_SAME_MOMENT, _LONGEST_GAP = 1.0, 60.0  # seconds


@dataclass(frozen=True)
class Exchange:
    frame: int
    time: float
    track_ids: tuple[int, int]
    doubt: float
    """Near 0 if only the ids as given fit the motion, and 1 if exchanged ids fit it as well."""


def likely_exchanges(results: Iterable[Poses], count: int = 10) -> list[Exchange]:
    """The `count` moments in one clip's results that are most worth checking, the most doubtful first."""
    finder = ExchangeFinder(count)
    for poses in results:
        finder.add(poses)
    return finder.likeliest()


class _LastPose(NamedTuple):
    time: float
    keypoints: NDArray[np.float64]
    confidence: NDArray[np.float64]


class ExchangeFinder:
    """Compares the steps that two tracks made with those that they would have made if exchanged."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._last: dict[int, _LastPose] = {}
        self._recent: dict[tuple[int, int], tuple[float, Exchange]] = {}
        """For a pair that is close: when it last was, and its worst moment since it came close."""
        self._past: list[Exchange] = []

    def add(self, poses: Poses) -> None:
        frame, time = poses.frame or 0, poses.time or 0.0
        for pair, doubt in self._doubts(poses, time):
            worst = Exchange(frame, time, pair, doubt)
            if pair in self._recent and self._recent[pair][1].doubt >= doubt:
                worst = self._recent[pair][1]
            self._recent[pair] = time, worst
        over = [pair for pair, (close, _) in self._recent.items() if time - close > _SAME_MOMENT]
        self._past = self._worst_of(self._past + [self._recent.pop(pair)[1] for pair in over])
        self._last = {key: last for key, last in self._last.items() if time - last.time < _LONGEST_GAP}
        for row, track_id in enumerate(poses.ids()):
            self._last[track_id] = _LastPose(time, poses.keypoints[row], poses.confidence[row])

    def likeliest(self) -> list[Exchange]:
        return self._worst_of(self._past + [worst for _, worst in self._recent.values()])

    def _worst_of(self, exchanges: list[Exchange]) -> list[Exchange]:
        return heapq.nlargest(self._count, exchanges, key=lambda each: each.doubt)

    def _doubts(self, poses: Poses, time: float) -> Iterable[tuple[tuple[int, int], float]]:
        known = poses.select([track_id in self._last for track_id in poses.ids()])
        if len(known) < 2:
            return
        times, keypoints, confidence = map(
            np.array, zip(*map(self._last.__getitem__, known.ids()), strict=True)
        )
        steps = pose_distances(
            keypoints,
            confidence + 1e-3,
            known.keypoints,
            known.confidence + 1e-3,
            np.arange(len(known.names)),
        )
        slack = sizes_of(known) * (_JITTER + _DRIFT * (time - times))
        for first, second in itertools.combinations(np.argsort(known.ids()), 2):
            given = steps[first, first] + steps[second, second] + slack[first] + slack[second]
            exchanged = steps[first, second] + steps[second, first] + slack[first] + slack[second]
            if np.isfinite(given) and given > _LEAST_DOUBT * exchanged:
                yield (known.ids()[first], known.ids()[second]), round(min(float(given / exchanged), 1), 3)
