"""Tracking without look-ahead."""

import math

from slempose.errors import InputError
from slempose.io.atomic import PathLike
from slempose.io.images import ImageLike, read_image
from slempose.io.video import Frame
from slempose.pose.estimates import confidence_of
from slempose.pose.model import PoseModel
from slempose.pose.poses import Poses
from slempose.pose.registry import load_model
from slempose.pose.tracking.following import Follower, TrackedFrame
from slempose.pose.tracking.motion import ScaledFrame
from slempose.pose.tracking.steadying import LiveFilter, TwinGroups


class Tracker:
    """Answers each frame of a camera or a video at once, with the same id for the same subject.

    Args:
        model: a model, or the name or file of one; by default `fast`.
        fps: the usual rate of the frames.
        max_subjects: never use more ids than this, even across cuts; whoever returns gets one back.
        detect_every: the most frames between runs of the locator; by default 0.4 seconds' worth.
    """

    def __init__(
        self,
        model: PoseModel | PathLike | None = None,
        fps: float = 30,
        *,
        max_subjects: int | None = None,
        detect_every: int | None = None,
    ) -> None:
        if not 0 < fps < math.inf:
            raise InputError(f"fps must be a positive number, not {fps}")
        estimator = load_model(model)
        self._fps = fps
        self._follower = Follower(estimator, fps, max_subjects, detect_every)
        self._poses = LivePoses(estimator)
        self._last: ScaledFrame | None = None

    def update(self, frame: ImageLike, *, time: float | None = None) -> Poses:
        """The poses in the next RGB frame, with `track_ids`. Uneven frames need their `time` in seconds."""
        last = self._last and self._last.frame
        if time is None:
            time = round(last.time + 1 / self._fps, 9) if last else 0.0
        if not (last.time if last else -math.inf) < time < math.inf:
            raise InputError(f"time must be a number of seconds that grows from frame to frame, not {time}")
        image = read_image(frame)
        # The frame is compared with the next, and a camera loop may reuse its buffer.
        own = Frame(last.number + 1 if last else 0, float(time), image.copy() if image is frame else image)
        self._last = ScaledFrame(own, self._last)
        return self._poses(self._follower.update(self._last))


class LivePoses:
    """Estimates and steadies the subjects of each tracked frame in turn."""

    def __init__(self, model: PoseModel) -> None:
        self._model = model
        self._sides = TwinGroups(model)
        self._filters: dict[int, LiveFilter] = {}
        self._time = 0.0

    def __call__(self, tracked: TrackedFrame) -> Poses:
        time, going_on = tracked.view.frame.time, {} if tracked.view.starts_scene else self._filters
        self._filters = {key: going_on.get(key) or LiveFilter(self._sides) for key in tracked.subjects}
        seconds, self._time = max(time - self._time, 0), time
        steadied = [
            self._filters[key].update(seen, confidence_of(self._model, seen), found.signature.size, seconds)
            for (key, found), seen in zip(
                tracked.subjects.items(), tracked.estimates(self._model), strict=True
            )
        ]
        return tracked.poses(self._model, steadied)
