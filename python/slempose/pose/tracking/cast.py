"""Who is where: the detector runs on key frames, and optical flow carries the boxes between them.

A stretch of frames is settled only once its last, the key frame, has been searched. So a subject
found there is followed backwards to where they appeared, and drift is spread evenly, without a jump.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.pose.boxes import overlaps
from slempose.pose.model import PoseModel
from slempose.pose.temporal import TemporalModel
from slempose.pose.tracking.motion import Box, Look, View, follow, in_view, look_of

Trail = list[Box | None]
"""A subject's box in each frame of a stretch; None while they are hidden."""

MAX_GAP = 2.0
"""Seconds for which a hidden subject keeps their id."""
_MAX_MISSES = 6  # key frames in a row on which flow alone is trusted
_CREDIT = 3  # such key frames that each detection earns
_SAME_LOOK = 0.8
_LOOK_WEIGHT = 8.0  # torso widths of distance that are as bad as no likeness at all
_REACH, _REACH_PER_SECOND = 1.0, 2.0  # torso widths between where a subject is expected and found
_SAME_PLACE = 0.3  # overlap of two boxes on one person
_DETECTOR_SHARE = 0.5  # of the way from the flow's box to the detector's
_LOOK_RATE = 0.3
_BARRED = 1e6


@dataclass(frozen=True, kw_only=True, eq=False)
class Subject:
    """As last seen, at `time`."""

    identity: int
    time: float
    box: Box
    velocity: NDArray[np.float64]  # pixels per second
    look: Look
    presence: float
    credit: int
    """Earned by detections, and spent by misses. At 0, only the detector can bring the subject back."""

    def expected(self, time: float) -> Box:
        return self.box + np.tile(self.velocity, 2) * min(time - self.time, MAX_GAP)


@dataclass(frozen=True)
class Cast:
    """Everything that is remembered from one key frame to the next."""

    subjects: tuple[Subject, ...] = ()
    next_identity: int = 0

    def to_plain(self) -> dict[str, Any]:
        subjects = [
            {key: np.asarray(value).tolist() for key, value in vars(s).items()} for s in self.subjects
        ]
        return {"subjects": subjects, "next_identity": self.next_identity}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Cast":
        subjects = (
            Subject(**entry | {key: np.array(entry[key], float) for key in ("box", "velocity", "look")})
            for entry in plain["subjects"]
        )
        return cls(tuple(subjects), int(plain["next_identity"]))


@dataclass(frozen=True, eq=False)
class _Detection:
    box: Box
    presence: float
    look: Look


def advance(
    cast: Cast, before: View | None, views: Sequence[View], model: PoseModel, max_subjects: int | None
) -> tuple[Cast, dict[int, Trail]]:
    """The cast after a stretch, and each subject's trail through it. `before` is None at a scene's start."""
    key = views[-1]
    known = list(cast.subjects) if before or max_subjects else []
    trails = {s.identity: _forwards(s, before, views) for s in known}
    found = _detections(key, zip(*model.locate(key.frame.image), strict=True))
    matches = _match(known, trails, found, key, anywhere=False)
    if before and isinstance(model, TemporalModel):
        missed = [s for s in known if s.identity not in matches and key.frame.time - s.time <= MAX_GAP]
        matches |= _match(missed, trails, _confirmed(model, missed, trails, found, key), key, anywhere=False)

    unclaimed = [d for d in found if d not in matches.values() and not _is_followed(d.box, trails)]
    room = len(unclaimed) if max_subjects is None else max_subjects - len(known)
    if len(unclaimed) > room:  # In a fixed cast, a newcomer is whichever hidden member is most alike.
        hidden = [s for s in known if s.identity not in matches and trails[s.identity][-1] is None]
        matches |= _match(hidden, trails, unclaimed, key, anywhere=True)
    newcomers = [d for d in unclaimed if d not in matches.values()][:room]
    for identity, new in enumerate(newcomers, start=cast.next_identity):
        known.append(
            Subject(identity=identity, time=key.frame.time, velocity=np.zeros(2), credit=0, **vars(new))
        )
        matches[identity], trails[identity] = new, [None] * len(views)

    for identity, detection in matches.items():
        trails[identity] = _ending_at(detection, trails[identity], views)
    known = [_judged(subject, matches.get(subject.identity)) for subject in known]
    _hide_doubles(sorted(known, key=lambda s: (s.identity not in matches, s.identity)), trails)

    known = [_moved(subject, trails[subject.identity], views) for subject in known]
    remembered = (
        s for s in known if max_subjects or key.frame.time - s.time <= MAX_GAP or _seen_in(trails[s.identity])
    )
    return Cast(tuple(remembered), cast.next_identity + len(newcomers)), trails


def _detections(key: View, scored: Iterable[tuple[Box, float]]) -> list[_Detection]:
    """Those in view, best first."""
    found = (_Detection(box, presence, look_of(key, box)) for box, presence in scored if in_view(box, key))
    return sorted(found, key=lambda each: -each.presence)


def _confirmed(
    model: TemporalModel[Any],
    missed: Sequence[Subject],
    trails: dict[int, Trail],
    detected: Sequence[_Detection],
    key: View,
) -> list[_Detection]:
    """The people whom the pose model sees where missed subjects should be. It knows backs and profiles."""
    places = (_place(subject, trails, key) for subject in missed)
    verdicts = (model.confirm(key.frame.image, box) for box in places if in_view(box, key))
    people = list(detected)
    for each in _detections(key, filter(None, verdicts)):
        if all(overlaps(each.box[None], other.box[None]).item() <= _SAME_PLACE for other in people):
            people.append(each)
    return people[len(detected) :]


def _place(subject: Subject, trails: dict[int, Trail], key: View) -> Box:
    followed = trails[subject.identity][-1]
    return subject.expected(key.frame.time) if followed is None else followed


def _judged(subject: Subject, detection: _Detection | None) -> Subject:
    if detection is None:
        return replace(subject, credit=max(subject.credit - 1, 0))
    look = subject.look + _LOOK_RATE * (detection.look - subject.look)
    credit = min(subject.credit + _CREDIT, _MAX_MISSES)
    return replace(subject, look=look / np.linalg.norm(look), presence=detection.presence, credit=credit)


def _seen_in(trail: Trail) -> bool:
    return any(box is not None for box in trail)


def _followed(box: Box, views: Sequence[View], look: Look) -> Iterator[Box | None]:
    """The box in each view after the first, until flow fails or someone else is in it."""
    current: Box | None = box
    for earlier, later in pairwise(views):
        current = None if current is None else follow(earlier, later, current)
        if current is not None and look_of(later, current) @ look < _SAME_LOOK:
            current = None
        yield current


def _forwards(subject: Subject, before: View | None, views: Sequence[View]) -> Trail:
    if before is None or subject.time != before.frame.time or subject.credit == 0:
        return [None] * len(views)
    return list(_followed(subject.box, [before, *views], subject.look))


def _ending_at(detection: _Detection, trail: Trail, views: Sequence[View]) -> Trail:
    """A trail brought into line with the detection in its last frame."""
    detected = detection.box
    if trail[-1] is not None and overlaps(trail[-1][None], detected[None]).item() > _SAME_PLACE:
        correction = _DETECTOR_SHARE * (detected - trail[-1]) / len(trail)
        return [None if box is None else box + correction * count for count, box in enumerate(trail, start=1)]
    backwards = [detected, *_followed(detected, views[::-1], detection.look)][::-1]
    return [forward if back is None else back for forward, back in zip(trail, backwards, strict=True)]


def _match(
    subjects: Sequence[Subject],
    trails: dict[int, Trail],
    detections: Sequence[_Detection],
    key: View,
    *,
    anywhere: bool,
) -> dict[int, _Detection]:
    """A detection for as many identities as can have one, at the least total of distance and unlikeness."""
    if not subjects or not detections:
        return {}
    from scipy.optimize import linear_sum_assignment

    costs = np.full((len(subjects), len(detections)), _BARRED)
    for row, subject in enumerate(subjects):
        followed, expected = trails[subject.identity][-1], _place(subject, trails, key)
        reach = _REACH + _REACH_PER_SECOND * (key.frame.time - subject.time) * (followed is None)
        for column, detection in enumerate(detections):
            distance = np.linalg.norm(detection.box - expected) / np.sqrt(2) / (expected[2] - expected[0])
            likeness = detection.look @ subject.look
            # A subject who stayed put may have changed with the light; one who moved must look the same.
            if (
                anywhere
                or distance < _REACH / 2 * (followed is not None)
                or (distance < reach and likeness > _SAME_LOOK)
            ):
                costs[row, column] = min(distance, reach) + _LOOK_WEIGHT * (1 - likeness)
    pairs = zip(*linear_sum_assignment(costs), strict=True)
    return {subjects[row].identity: detections[col] for row, col in pairs if costs[row, col] < _BARRED}


def _is_followed(box: Box, trails: dict[int, Trail]) -> bool:
    ends = np.reshape([trail[-1] for trail in trails.values() if trail[-1] is not None], (-1, 4))
    return bool((overlaps(box[None], ends) > 2 * _SAME_PLACE).any())


def _hide_doubles(by_priority: Sequence[Subject], trails: dict[int, Trail]) -> None:
    """When one person passes behind another, flow takes both boxes along with the one in front."""
    for frame in range(max(map(len, trails.values()), default=0)):
        shown: list[Box] = []
        for subject in by_priority:
            if (box := trails[subject.identity][frame]) is None:
                continue
            if shown and overlaps(box[None], np.array(shown)).max() > 2 * _SAME_PLACE:
                trails[subject.identity][frame] = None
            else:
                shown.append(box)


def _moved(subject: Subject, trail: Trail, views: Sequence[View]) -> Subject:
    seen = [(view.frame.time, box) for view, box in zip(views, trail, strict=True) if box is not None]
    if not seen:
        return subject
    time, box = seen[-1]
    if time == subject.time:
        return replace(subject, box=box)
    velocity = (box - subject.box).reshape(2, 2).mean(axis=0) / (time - subject.time)
    return replace(subject, time=time, box=box, velocity=velocity)
