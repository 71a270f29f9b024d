"""Frames with the boxes and ids of their subjects, whether those are given or found."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError, SlemposeWarning
from slempose.io.boxes import check_boxes
from slempose.io.video import Frame
from slempose.pose.boxes import Boxes
from slempose.pose.model import PoseModel
from slempose.pose.tracking.cast import Cast, advance
from slempose.pose.tracking.motion import View, is_cut
from slempose.runtime import map_parallel

Placed = tuple[View, list[int], Boxes]
"""A frame, and its subjects' ids and boxes."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Sighting:
    frame: Frame
    identities: list[int]
    boxes: Boxes
    presence: NDArray[np.float64]
    starts_scene: bool
    cast: Cast | None
    """Set on the frames from which the sightings after them can be repeated exactly."""


def found_sightings(
    frames: Iterable[Frame], model: PoseModel, resumed: Cast | None, *, every: int, max_subjects: int | None
) -> Iterator[Sighting]:
    """With `resumed`, the first frame is the key frame that had that cast, and is not given again."""
    views = map(View, frames)
    cast, before = (resumed, next(views, None)) if resumed else (Cast(), None)
    for starts_scene, stretch in _stretches(views, before, every):
        cast, trails = advance(cast, None if starts_scene else before, stretch, model, max_subjects)
        before = stretch[-1]
        for position, view in enumerate(stretch):
            present = [subject for subject in cast.subjects if trails[subject.identity][position] is not None]
            yield Sighting(
                frame=view.frame,
                identities=[subject.identity for subject in present],
                boxes=np.reshape([trails[subject.identity][position] for subject in present], (-1, 4)),
                presence=np.array([subject.presence for subject in present]),
                starts_scene=starts_scene,
                cast=cast if view is before else None,
            )


def _stretches(
    views: Iterable[View], previous: View | None, longest: int
) -> Iterator[tuple[bool, list[View]]]:
    """Runs of frames that end on a key frame. A scene's first frame is one, and so is its last."""
    stretch: list[View] = []
    for view in views:
        starts_scene = previous is None or is_cut(previous, view)
        previous = view
        if not starts_scene:
            stretch.append(view)
        if stretch and (starts_scene or len(stretch) == longest):
            yield False, stretch
            stretch = []
        if starts_scene:
            yield True, [view]
    if stretch:
        yield False, stretch


def lone_sightings(frames: Iterable[Frame], model: PoseModel, resumed: Cast | None) -> Iterator[Sighting]:
    """For a model that finds its one subject in every frame."""

    def place(view: View) -> Placed:
        return view, [0], model.locate(view.frame.image)[0]

    return _frame_by_frame(frames, resumed, lambda views: map_parallel(place, views))


def _frame_by_frame(
    frames: Iterable[Frame], resumed: Cast | None, place: Callable[[Iterable[View]], Iterable[Placed]]
) -> Iterator[Sighting]:
    views = map(View, frames)
    previous = next(views, None) if resumed else None
    for view, identities, boxes in place(views):
        yield Sighting(
            frame=view.frame,
            identities=identities,
            boxes=boxes,
            presence=np.ones(len(boxes)),
            starts_scene=previous is None or is_cut(previous, view),
            cast=Cast(),
        )
        previous = view


class GivenBoxes:
    """One array of boxes for all frames, or one per source frame. A row of NaN is an absent subject."""

    def __init__(self, boxes: Any, convert: Callable[[Boxes], Boxes]) -> None:
        try:
            per_frame = any(np.ndim(entry) == 2 or np.size(entry) == 0 for entry in boxes)
            self.arrays = [np.array(entry, np.float64) for entry in (boxes if per_frame else [boxes])]
        except (TypeError, ValueError) as error:
            raise InputError(
                f"boxes must be rows of x1, y1, x2, y2, or such rows per frame ({error})"
            ) from error
        if wrong := [a.shape for a in self.arrays if a.size and (a.ndim > 2 or a.shape[-1:] != (4,))]:
            raise InputError(f"boxes must be rows of x1, y1, x2, y2, not an array of shape {wrong[0]}")
        self._per_frame, self._convert = per_frame, convert

    def warn_if_miscounted(self, frame_count: int, used: slice) -> None:
        """Now, not hours later. It is no error yet: the count that a file announces may be wrong."""
        count, announced = len(self.arrays), range(frame_count)[used]
        if self._per_frame and announced and announced[-1] >= count:
            message = f"the video goes on to frame {announced[-1]}, past the {count} with boxes"
            warnings.warn(message, SlemposeWarning, stacklevel=3)
        elif count > frame_count:
            advice = "a first line that numbers the columns would shift them all"
            message = f"there are boxes for {count} frames, but the video has {frame_count}; {advice}"
            warnings.warn(message, SlemposeWarning, stacklevel=3)

    def sightings(self, frames: Iterable[Frame], resumed: Cast | None) -> Iterator[Sighting]:
        return _frame_by_frame(
            frames, resumed, lambda views: ((view, *self._in(view.frame)) for view in views)
        )

    def _in(self, frame: Frame) -> tuple[list[int], Boxes]:
        if self._per_frame and frame.number >= len(self.arrays):
            raise InputError(
                f"there are boxes for {len(self.arrays)} source frames, but none for frame {frame.number}"
            )
        rows = self.arrays[frame.number if self._per_frame else 0].reshape(-1, 4)
        present = np.flatnonzero(~np.isnan(rows).all(axis=1))
        try:
            return present.tolist(), self._convert(check_boxes(rows[present], frame.image.shape))
        except InputError as error:
            raise InputError(f"frame {frame.number}: {error}") from error
