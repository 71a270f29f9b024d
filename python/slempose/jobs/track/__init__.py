"""Tracking videos into files: poses, drawings, angles and a plot, past the videos that fail."""

import functools
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import astuple, replace
from pathlib import Path

from slempose.cluster import Cluster, connect, spread
from slempose.errors import InputError
from slempose.export import write_poses
from slempose.export.angle_table import AngleTable
from slempose.io.atomic import PathLike, claiming
from slempose.io.outputs import writing
from slempose.io.video import Video
from slempose.jobs.job import Job, OnError
from slempose.jobs.track.clip_run import ClipRun
from slempose.jobs.track.plan import Clip, is_folder, plan
from slempose.jobs.track.settings import Outputs, TrackSettings, VideoSource
from slempose.jobs.track.summary import AnglePlot, Summary
from slempose.pose.angles import chosen_angles
from slempose.pose.poses import Poses
from slempose.runtime import progress

_Outcome = list[Warning] | Exception
"""Of a clip on a cluster's worker."""


def track_videos(
    sources: Sequence[VideoSource],
    settings: TrackSettings,
    outputs: Outputs,
    *,
    inputs: Iterable[PathLike | None] = (),
    client: Cluster = None,
    on_error: OnError | None = None,
    on_open: Callable[[Video], None] | None = None,
) -> list[Summary]:
    """The summaries are those of the clips that did not fail.

    Args:
        inputs: further files that no output may replace, such as the model's.
        client: its workers each track and draw a whole clip. Their checkpoints then give the results.
        on_open: is given each video as its turn comes, so that the caller can stop a camera.
    """
    if settings.model and settings.angles is not None:
        chosen_angles(settings.angles, settings.model.skeleton.names)
    files = (source for source in sources if isinstance(source, Path))
    summaries: list[Summary] = []

    def follow(clip: Clip) -> Generator[Poses, None, None]:
        if outcomes:
            _relay(next(outcomes, ConnectionError("the cluster has been lost")))
            clip = replace(clip, drawing=None)
        run, summary = ClipRun(clip, settings, outputs.codec), Summary(str(clip))
        if on_open:
            on_open(run.video)
        with closing(run.results()) as results:
            for poses, angles in progress(results, Path(str(clip)).name, run.expected_frames):
                for listener in (summary, *listeners):
                    listener.add(poses, angles)
                yield poses
        summary.dropped_frames = run.video.dropped if run.video.is_passing else None
        summaries.append(summary)

    def work(clip: Clip) -> Generator[Poses, None, None]:
        with ExitStack() as own:
            # Files in a folder may be thousands, so each is kept from other runs only in its turn.
            for path in {clip.poses, clip.drawing} - {outputs.poses, outputs.drawing}:
                own.enter_context(claiming(str(path)))
            results = own.enter_context(closing(follow(clip)))
            if clip.poses == outputs.poses:
                yield from results
            else:
                write_poses(str(clip.poses), results, file_format=outputs.file_format)

    with (
        Job(inputs=[*files, settings.stored, settings.box_file, *inputs], on_error=on_error) as job,
        ExitStack() as stack,
    ):
        clips = plan(job, sources, outputs)
        outcomes = (
            None
            if client is None
            else stack.enter_context(_on_cluster(clips, settings, outputs.codec, client))
        )
        listeners: list[AngleTable | AnglePlot] = []
        if outputs.angles:
            file = stack.enter_context(writing(outputs.angles, keep_part=lambda: table.has_rows))
            listeners.append(table := AngleTable(file))
        if outputs.plot:
            listeners.append(plot := AnglePlot())
        results = stack.enter_context(closing(job.each(clips, work)))
        if outputs.poses and not is_folder(outputs.poses):
            write_poses(outputs.poses, results, file_format=outputs.file_format)
        else:
            deque(results, maxlen=0)
        if outputs.plot:
            plot.save(outputs.plot)
    return summaries


@contextmanager
def _on_cluster(
    clips: Sequence[Clip], settings: TrackSettings, codec: str | None, client: Cluster
) -> Iterator[Iterator[_Outcome]]:
    if settings.live or settings.stored or not all(isinstance(clip.source, Path) for clip in clips):
        raise InputError("a cluster tracks video files; it takes no camera, URL, --live or --from")
    if not all(clip.checkpoint for clip in clips):
        raise InputError("a cluster leaves its results beside an output: give --out a file or a folder")
    # Workers have working folders of their own.
    sent = (Clip(*(path and Path(path).absolute() for path in astuple(clip))) for clip in clips)  # type: ignore[arg-type]
    settings = replace(settings, box_file=settings.box_file and settings.box_file.absolute())
    with connect(client) as connected:
        yield spread(functools.partial(_on_worker, settings, codec), sent, connected)


def _on_worker(settings: TrackSettings, codec: str | None, clip: Clip) -> _Outcome:
    try:
        run = ClipRun(clip, settings, codec)
        deque(run.results(), maxlen=0)
    except (ValueError, OSError) as error:
        return error
    return run.video.faults


def _relay(outcome: _Outcome) -> None:
    if isinstance(outcome, Exception):
        raise outcome
    for warning in outcome:
        warnings.warn(warning, stacklevel=2)
