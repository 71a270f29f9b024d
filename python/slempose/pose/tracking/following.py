"""Who is where, decided frame by frame. The locator runs only now and then, and when someone is missed."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from slempose.errors import InputError
from slempose.pose.estimates import Estimate
from slempose.pose.locators.whole_picture import WholePicture
from slempose.pose.model import PoseModel
from slempose.pose.poses import Poses
from slempose.pose.tracking.candidates import LEAST_SURENESS, Candidate, CandidateFinder
from slempose.pose.tracking.motion import ScaledFrame
from slempose.pose.tracking.tracks import Track, TrackerState, match

MAX_DETECT_EVERY, _MAX_SUBJECTS = 250, 10_000
_SEARCH_SECONDS, _MOST_FRAMES = 0.4, 15
_HURRY = 4  # times as many searches while someone is missed
_MAX_GAP = 2.0  # seconds for which a hidden subject keeps their id
_MISSED_SECONDS = 0.5  # for which they are searched for in a hurry
_CREDIT, _MOST_CREDIT = 3, 6  # regular searches that may miss a subject: for each that finds them, and in all


@dataclass(frozen=True, eq=False)
class TrackedFrame:
    view: ScaledFrame
    subjects: dict[int, Candidate]
    """By track id."""
    state: TrackerState | None
    """Set on the frames from which those after them can be repeated exactly."""

    def in_order(self) -> "TrackedFrame":
        return replace(self, subjects=dict(sorted(self.subjects.items())))

    def poses(self, model: PoseModel, estimates: Sequence[Estimate]) -> Poses:
        signatures, frame = [each.signature for each in self.subjects.values()], self.view.frame
        boxes = np.reshape([each.box for each in signatures], (-1, 4))
        size = frame.image.shape[1], frame.image.shape[0]
        return replace(
            model.assemble(estimates, boxes, np.array([each.presence for each in signatures]), size),
            frame=frame.number,
            time=frame.time,
            track_ids=np.array(list(self.subjects), np.int64),
        )

    def estimates(self, model: PoseModel) -> list[Estimate]:
        """Each subject's pose in this frame alone."""
        known = [each.estimate for each in self.subjects.values() if each.estimate]
        if len(known) == len(self.subjects):
            return known
        boxes = np.array([each.signature.box for each in self.subjects.values()])
        return model.estimate_all(self.view.frame.image, boxes)


def check_count(name: str, value: Any, least: int, most: int) -> None:
    if value is not None and not (hasattr(value, "__index__") and least <= value <= most):
        raise InputError(f"{name} must be a whole number from {least} to {most}, not {value!r}")


class Follower:
    """Takes the frames of one video in order. `fps` is the rate at which it gets them."""

    def __init__(
        self, model: PoseModel, fps: float, max_subjects: int | None, detect_every: int | None
    ) -> None:
        check_count("max_subjects", max_subjects, 1, _MAX_SUBJECTS)
        check_count("detect_every", detect_every, 1, MAX_DETECT_EVERY)
        searches_picture = isinstance(model.locator, WholePicture)
        if searches_picture:
            # Such a model finds one subject wherever it looks, so it cannot tell if it is lost.
            max_subjects, detect_every = 1, detect_every or 1
        self.every = detect_every or int(np.clip(round(_SEARCH_SECONDS * fps), 1, _MOST_FRAMES))
        self._finder = CandidateFinder(model, by_pose=model.gives_next_box and not searches_picture)
        self._max_subjects = max_subjects
        self._state = TrackerState()
        self._before: ScaledFrame | None = None
        self._since_search = 0

    def resume(self, view: ScaledFrame, state: TrackerState) -> None:
        self._before, self._state = view, state

    def update(self, view: ScaledFrame, *, search: bool = False) -> TrackedFrame:
        """With `search`, the locator runs even if it is not due."""
        time, before, self._before = view.frame.time, self._before, view
        tracks = self._remembered(before, view)
        self._since_search += 1
        regular = search or view.starts_scene or self._since_search >= self.every
        if before is None or view.starts_scene:
            found = self._finder.search(view, [], hints=[])
        else:
            shown = [track for track in tracks if track.time == before.frame.time]
            found = self._followed(before, view, shown)
            if regular or self._is_missing_someone(tracks, shown, found, time):
                led = {each.led_by for each in found}
                hidden = (track for track in tracks if track.id not in led and time - track.time <= _MAX_GAP)
                found = self._finder.search(view, found, hints=(track.expected(time) for track in hidden))
                found = _without_strays(found, shown) if regular else found
        if regular:
            self._since_search = 0

        subjects = self._identified(tracks, found, time)
        next_id = max([self._state.next_id - 1, *subjects]) + 1
        self._state = TrackerState(_advanced(tracks, subjects, time, regular), next_id)
        return TrackedFrame(view, subjects, self._state if regular else None).in_order()

    def with_hindsight(self, frames: Iterable[TrackedFrame]) -> Iterator[TrackedFrame]:
        """Holds frames back, so that whoever a search finds is followed backwards to where they appeared."""
        held: deque[TrackedFrame] = deque()
        for tracked in frames:
            for track_id in tracked.subjects:
                self._trace_back(track_id, tracked, held)
            held.append(tracked)
            if len(held) >= self.every:
                yield held.popleft().in_order()
        yield from (each.in_order() for each in held)

    def _remembered(self, before: ScaledFrame | None, view: ScaledFrame) -> list[Track]:
        if self._max_subjects:
            return list(self._state.tracks)
        if before is None or view.starts_scene:
            return []
        return [track for track in self._state.tracks if before.frame.time - track.time <= _MAX_GAP]

    def _followed(self, before: ScaledFrame, view: ScaledFrame, shown: Sequence[Track]) -> list[Candidate]:
        leads = {
            track.id: track.expected(view.frame.time) if self._finder.by_pose else track.signature
            for track in shown
            if self._finder.by_pose or track.credit > 0  # Flow cannot tell that a subject has gone.
        }
        return self._finder.distinct(self._finder.follow(before, view, leads))

    def _is_missing_someone(
        self, tracks: Sequence[Track], shown: Sequence[Track], found: Sequence[Candidate], time: float
    ) -> bool:
        if not self._finder.by_pose:  # These models' locator is slow.
            return False
        expected = max(self._max_subjects or 1, sum(time - track.time < _MISSED_SECONDS for track in tracks))
        is_due = self._since_search % max(1, self.every // _HURRY) == 0
        return len(found) < len(shown) or (len(found) < expected and is_due)

    def _identified(
        self, tracks: Sequence[Track], found: Sequence[Candidate], time: float
    ) -> dict[int, Candidate]:
        def matched(
            some: Sequence[Track], among: Sequence[Candidate], anywhere: bool
        ) -> dict[int, Candidate]:
            signatures, leaders = [each.signature for each in among], [each.led_by for each in among]
            places = match(some, signatures, leaders, time, self._finder.mirror_order, anywhere=anywhere)
            return {track_id: among[place] for track_id, place in places.items()}

        subjects = matched(tracks, found, anywhere=False)
        newcomers = [each for each in found if each.located and each not in subjects.values()]
        room = len(newcomers) if self._max_subjects is None else self._max_subjects - len(tracks)
        if len(newcomers) > room:  # With no id to spare, a newcomer is whichever hidden track is most alike.
            subjects |= matched(
                [track for track in tracks if track.id not in subjects], newcomers, anywhere=True
            )
            newcomers = [each for each in newcomers if each not in subjects.values()][:room]
        return subjects | dict(enumerate(newcomers, start=self._state.next_id))

    def _trace_back(self, track_id: int, later: TrackedFrame, held: Sequence[TrackedFrame]) -> None:
        origin = later.subjects[track_id].signature
        for earlier in reversed(held):
            if later.view.starts_scene or track_id in earlier.subjects:
                return
            found = self._finder.follow(
                later.view, earlier.view, {track_id: later.subjects[track_id].signature}
            )
            if not found or not origin.resembles(found[0].signature):
                return
            if self._finder.same_as(found[0], list(earlier.subjects.values())) is not None:
                return
            earlier.subjects[track_id] = found[0]
            later = earlier


def _without_strays(found: Sequence[Candidate], shown: Sequence[Track]) -> list[Candidate]:
    """A box that follows its own result can settle on a thing, in which the network half sees somebody."""
    proven = {track.id for track in shown if track.credit > _CREDIT}
    return [
        each
        for each in found
        if each.located or each.led_by in proven or each.signature.sureness >= LEAST_SURENESS
    ]


def _advanced(
    tracks: Sequence[Track], subjects: dict[int, Candidate], time: float, searched: bool
) -> tuple[Track, ...]:
    advanced = {track.id: track for track in tracks}
    for track_id, found in subjects.items():
        if track := advanced.get(track_id):
            credit = (
                min(track.credit + _CREDIT, _MOST_CREDIT)
                if found.located
                else max(track.credit - searched, 0)
            )
            advanced[track_id] = track.continued(found.signature, time, credit)
        else:
            advanced[track_id] = Track(
                id=track_id, time=time, signature=found.signature, velocity=np.zeros(2), credit=_CREDIT
            )
    return tuple(advanced.values())
