"""Boxes that the user gives, in place of the locator and the follower."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from slempose.errors import InputError, SlemposeWarning
from slempose.io.boxes import check_boxes
from slempose.io.video import Position, Video
from slempose.pose.boxes import Boxes, BoxKind, convert_boxes
from slempose.pose.model import PoseModel
from slempose.pose.poses import Poses
from slempose.pose.tracking.candidates import Candidate, signature_at
from slempose.pose.tracking.following import TrackedFrame
from slempose.pose.tracking.motion import ScaledFrame
from slempose.pose.tracking.tracks import TrackerState


class GivenBoxes:
    """One array of boxes for all frames, or one per source frame. A row of NaN is an absent subject."""

    def __init__(self, boxes: Any, model: PoseModel, kind: BoxKind | None) -> None:
        try:
            per_frame = any(np.ndim(entry) == 2 or np.size(entry) == 0 for entry in boxes)
            self.arrays = [np.array(entry, np.float64) for entry in (boxes if per_frame else [boxes])]
        except (TypeError, ValueError) as error:
            raise InputError(
                f"boxes must be rows of x1, y1, x2, y2, or such rows per frame ({error})"
            ) from error
        if wrong := [a.shape for a in self.arrays if a.size and (a.ndim > 2 or a.shape[-1:] != (4,))]:
            raise InputError(f"boxes must be rows of x1, y1, x2, y2, not an array of shape {wrong[0]}")
        self._per_frame, self._model, self._kind = per_frame, model, kind

    def check_count(self, video: Video, start: Position, stop: Position | None, step: int) -> None:
        """Now, not hours later. A file may announce a wrong count, so on a mismatch it is decoded."""
        count = len(self.arrays)
        if not self._per_frame or video.path is None or count == video.frame_count:
            return
        numbers = video.numbers(start=start, stop=stop, step=step)
        if (lacking := next((number for number in numbers if number >= count), None)) is not None:
            raise self._none_for(lacking)
        if count > (video.frame_count or 0) and count > (frames := sum(1 for _ in video.numbers())):
            message = f"there are boxes for {count} frames, but the video has {frames}"
            warnings.warn(message, SlemposeWarning, stacklevel=3)

    def tracked(self, view: ScaledFrame) -> TrackedFrame:
        frame = view.frame
        if self._per_frame and frame.number >= len(self.arrays):
            raise self._none_for(frame.number)
        rows = self._rows(frame.number)
        present = np.flatnonzero(~np.isnan(rows).all(axis=1))
        try:
            boxes = self._model.own_boxes(check_boxes(rows[present], frame.image.shape), self._kind)
        except InputError as error:
            raise InputError(f"frame {frame.number}: {error}") from error
        subjects = (Candidate(signature=signature_at(self._model, view, box, 1.0)) for box in boxes)
        return TrackedFrame(view, dict(zip(present.tolist(), subjects, strict=True)), TrackerState())

    def reported(self, poses: Poses) -> Poses:
        """With the boxes that were given, as `predict` does it."""
        rows, own = self._rows(poses.frame or 0)[poses.ids()], self._model.box_kind
        return replace(poses, boxes=convert_boxes(rows, self._kind or own, own))

    def _rows(self, number: int) -> Boxes:
        return self.arrays[number if self._per_frame else 0].reshape(-1, 4)

    def _none_for(self, number: int) -> InputError:
        return InputError(
            f"there are boxes for {len(self.arrays)} source frames, but none for frame {number}"
        )
