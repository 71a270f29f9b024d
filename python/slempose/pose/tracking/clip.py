"""Tracking a whole clip, as a stream."""

import hashlib
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from slempose.errors import InputError
from slempose.io.archive import digest_of_state
from slempose.io.atomic import PathLike
from slempose.io.images import ImageLike
from slempose.io.video import Frame, Position, Video, check_range, frame_files
from slempose.pose.boxes import BoxKind
from slempose.pose.model import PoseModel
from slempose.pose.poses import Poses
from slempose.pose.registry import load_model
from slempose.pose.tracking.checkpoint import Checkpoint
from slempose.pose.tracking.following import Follower, TrackedFrame
from slempose.pose.tracking.given_boxes import GivenBoxes
from slempose.pose.tracking.live import LivePoses
from slempose.pose.tracking.look_ahead import LookAhead
from slempose.pose.tracking.motion import ScaledFrame
from slempose.pose.tracking.tracks import TrackerState
from slempose.pose.tracking.windows import Step


def track(
    video: PathLike | int | Iterable[ImageLike],
    *,
    model: PoseModel | PathLike | None = None,
    boxes: Any = None,
    box_kind: BoxKind | None = None,
    start: Position = 0,
    stop: Position | None = None,
    step: int = 1,
    smooth: int = 0,
    max_subjects: int | None = None,
    detect_every: int | None = None,
    fps: float | None = None,
    live: bool = False,
    checkpoint: PathLike | None = None,
) -> Iterator[Poses]:
    """The poses in each frame of a video file, a folder of frames, a sequence of images, a camera or a URL.

    Frames with nobody in them give empty results. Memory does not grow with the video's length.

    Args:
        boxes: (subjects, 4) for all frames, or one such array per source frame, in place of the
            locator. A row's position is its track id, and a row of NaN is an absent subject.
        start, stop, step: the source frames to use, as in `range`. The first two may be `timedelta`s.
        smooth: steady the joints over this many frames each way; 0 leaves them as estimated.
        max_subjects: never use more ids than this, even across cuts; whoever returns gets one back.
        detect_every: the most frames between runs of the locator; by default 0.4 seconds' worth.
        fps: the rate at which the frames were taken, in place of their time stamps; 25 if they have none.
        live: answer each frame at once, as `Tracker` does. Cameras, streams and pipes always are.
        checkpoint: a file that records progress. The same call then replays it, and goes on from there.
    """
    estimator = load_model(model)
    options = TrackOptions(
        boxes=boxes,
        box_kind=box_kind,
        start=start,
        stop=stop,
        step=step,
        smooth=smooth,
        max_subjects=max_subjects,
        detect_every=detect_every,
    )
    tracking = ClipTracking(Video(video, fps=fps), estimator, options)
    if not (live or tracking.video.is_passing):
        return tracking.with_look_ahead(checkpoint)
    if checkpoint is not None:
        raise InputError("live tracking keeps no checkpoint")
    return (poses for _, poses in tracking.live())


@dataclass(frozen=True, kw_only=True)
class TrackOptions:
    """Those of `track`."""

    boxes: Any = None
    box_kind: BoxKind | None = None
    start: Position = 0
    stop: Position | None = None
    step: int = 1
    smooth: int = 0
    max_subjects: int | None = None
    detect_every: int | None = None


class ClipTracking:
    """One run over one video. Bad options fail at once, not at the first frame."""

    def __init__(self, video: Video, model: PoseModel, options: TrackOptions) -> None:
        check_range(options.start, options.stop, options.step)
        model.own_boxes(np.empty((0, 4)), options.box_kind)
        self.video, self._model, self._options = video, model, options
        self._follower = Follower(model, video.fps / options.step, options.max_subjects, options.detect_every)
        self._look_ahead = LookAhead(model, step=options.step, smooth=options.smooth)
        self._given = None if options.boxes is None else GivenBoxes(options.boxes, model, options.box_kind)
        if self._given:
            self._given.check_count(video, options.start, options.stop, options.step)

    def live(self) -> Iterator[tuple[Frame, Poses]]:
        if self._options.smooth:
            raise InputError(
                "smooth looks ahead, which live tracking cannot; it steadies the joints by itself"
            )
        place = self._given.tracked if self._given else self._follower.update
        estimate = LivePoses(self._model)
        return (
            (view.frame, self._finished(estimate(place(view)))) for view in self._views(self._options.start)
        )

    def with_look_ahead(self, checkpoint: PathLike | None = None) -> Iterator[Poses]:
        if checkpoint is None:
            return (self._finished(step.poses) for step in self._steps(self._options.start, None))
        settings = {
            "inputs": self._fingerprint(),
            "options": repr((replace(self._options, boxes=None), self.video.fps)),
        }
        resumed = self._resumed(Checkpoint(checkpoint, settings, self._look_ahead.reach))
        return (self._finished(poses) for poses in resumed)

    def _resumed(self, checkpoint: Checkpoint) -> Iterator[Poses]:
        yield from checkpoint.replay()
        if not checkpoint.is_complete:
            yield from checkpoint.extend(self._steps(*checkpoint.restart or (self._options.start, None)))

    def _steps(self, first: Position, resumed: TrackerState | None) -> Iterator[Step]:
        """With `resumed`, the first frame is the one that left that state, and is not given again."""
        views = self._views(first)
        if resumed:
            self._follower.resume(next(views), resumed)
        if self._given:
            return self._look_ahead(map(self._given.tracked, views))
        return self._look_ahead(self._follower.with_hindsight(self._followed(views)))

    def _followed(self, views: Iterable[ScaledFrame]) -> Iterator[TrackedFrame]:
        for view, following in itertools.pairwise(itertools.chain(views, [None])):
            assert view is not None
            # A scene's last frame is the last chance to find whoever has come in.
            yield self._follower.update(view, search=following is None or following.starts_scene)

    def _views(self, first: Position) -> Iterator[ScaledFrame]:
        view = None
        for frame in self.video.frames(start=first, stop=self._options.stop, step=self._options.step):
            yield (view := ScaledFrame(frame, view))

    def _finished(self, poses: Poses) -> Poses:
        return replace(self._given.reported(poses) if self._given else poses, source=self.video.name)

    def _fingerprint(self) -> str:
        if (source := self.video.path) is None:
            raise InputError("a checkpoint needs a video file or a folder, not frames in memory")
        digest = hashlib.sha256(digest_of_state(self._model.archived()).encode())
        for path in frame_files(source) if source.is_dir() else [source]:
            digest.update(ascii((path.name, path.stat().st_size, path.stat().st_mtime_ns)).encode())
        for array in self._given.arrays if self._given else []:
            digest.update(array.tobytes() + b"\n")
        return digest.hexdigest()
