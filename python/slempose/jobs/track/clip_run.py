"""One clip: its poses, tracked or read back, then edited, measured and drawn as they pass."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from slempose.datasets.pose.clip_boxes import read_clip_boxes
from slempose.errors import InputError
from slempose.io.video import Frame, Video, VideoWriter
from slempose.jobs.track.live_view import live_view
from slempose.jobs.track.plan import Clip
from slempose.jobs.track.settings import TrackSettings
from slempose.jobs.track.stored import stored_poses, with_sides_swapped
from slempose.pose.angles import chosen_angles
from slempose.pose.drawing import add_caption, draw_poses
from slempose.pose.poses import Poses
from slempose.pose.tracking.clip import ClipTracking
from slempose.pose.tracking.look_ahead import smoothed

PosesAndAngles = tuple[Poses, dict[str, NDArray[np.float64]]]
"""A frame's poses, and their angles if any are wanted."""


class ClipRun:
    def __init__(self, clip: Clip, settings: TrackSettings, codec: str | None) -> None:
        self._clip, self._settings, self._codec = clip, settings, codec
        self.video = Video(clip.source, fps=settings.fps)

    @property
    def expected_frames(self) -> int | None:
        count, options = self.video.frame_count, self._settings.options
        if count and isinstance(options.start, int) and isinstance(options.stop, int | None):
            return len(range(count)[options.start : options.stop : options.step])
        return None

    def results(self) -> Generator[PosesAndAngles, None, None]:
        """Closing this finishes the drawn video."""
        settings, count, unmet = self._settings, 0, set(self._settings.kept_ids)
        with ExitStack() as stack:
            draw = self._drawing(stack)
            for frame, found in self._poses():
                poses = self._edited(found)
                angles = (
                    {}
                    if settings.angles is None
                    else poses.angles(chosen_angles(settings.angles, poses.names))
                )
                if draw:
                    draw(frame, poses)
                count += 1
                unmet -= set(poses.ids())
                yield poses, angles
            if not count:
                raise InputError(f"{self._clip} has no readable frame from {settings.options.start} on")
            if unmet and not self.video.is_passing:
                raise InputError(f"{self._clip} has no track {min(unmet)} to keep")

    def _poses(self) -> Iterator[tuple[Frame | None, Poses]]:
        """With its frame, if that is still at hand."""
        settings, options = self._settings, self._settings.options
        if settings.stored:
            results = stored_poses(settings.stored, self.video, options, retime=settings.fps is not None)
            return (
                (None, poses) for poses in (smoothed(results, options.smooth) if options.smooth else results)
            )
        assert settings.model
        if settings.box_file:
            options = replace(options, boxes=read_clip_boxes(settings.box_file, self.video.path))
        tracking = ClipTracking(self.video, settings.model, options)
        if settings.live or self.video.is_passing:
            return tracking.live()
        return ((None, poses) for poses in tracking.with_look_ahead(self._clip.checkpoint))

    def _edited(self, poses: Poses) -> Poses:
        if self._settings.kept_ids:
            poses = poses.select(np.isin(poses.ids(), self._settings.kept_ids))
        return with_sides_swapped(poses) if self._settings.swap_sides else poses

    def _drawing(self, stack: ExitStack) -> Callable[[Frame | None, Poses], None] | None:
        path, options, angles = self.video.path, self._settings.options, self._settings.angles
        show = (
            stack.enter_context(live_view(str(self._clip), self.video.stop)) if self._settings.live else None
        )
        if not (show or self._clip.drawing):
            return None
        # A file is decoded again, as look-ahead would otherwise hold seconds of frames. It is drawn on its
        # own clock, whatever the rate at which it was taken.
        film = path if path and path.is_file() else None
        source = Video(film) if film else self.video
        frames = source.frames(start=options.start, stop=options.stop, step=options.step)
        writer = self._clip.drawing and stack.enter_context(
            VideoWriter(self._clip.drawing, source.fps / options.step, codec=self._codec, sound_from=film)
        )

        def draw(frame: Frame | None, poses: Poses) -> None:
            if frame is None or (film and self._settings.fps):
                frame = next((each for each in frames if each.number == poses.frame), None)
            if frame is None:
                raise InputError(f"{self._clip} has no frame {poses.frame} to draw on")
            image = draw_poses(
                frame.image, poses, angles=angles is not None and chosen_angles(angles, poses.names)
            )
            add_caption(image, f"frame {poses.frame}   {poses.time:.3f} s")
            if show:
                show(image)
            if writer:
                writer.write(image, frame.time)

        return draw
