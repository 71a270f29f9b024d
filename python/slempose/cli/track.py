import functools
import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from slempose.cli._pose_options import box_kind_option, box_option, format_option, model_option, smooth_option
from slempose.cli._shared import PATH, json_option, print_json, print_table, threads_option, warn
from slempose.datasets.pose.clip_boxes import read_clip_boxes
from slempose.errors import InputError, describe
from slempose.export import EXPORTERS, write_poses
from slempose.io.video import Video, VideoWriter, is_video
from slempose.jobs.pose import distinct
from slempose.pose.drawing import draw_video
from slempose.pose.poses import Poses
from slempose.pose.registry import load_model
from slempose.pose.tracking import MAX_DETECT_EVERY, track
from slempose.runtime import progress


@dataclass
class _Clip:
    source: Path
    out: Path | None
    draw: Path | None
    checkpoint: Path | None
    frames: int = 0
    empty_frames: int = 0
    tracks: set[int] = field(default_factory=set)
    failed: bool = False

    def summary(self) -> dict[str, object]:
        counts = {"frames": self.frames, "empty_frames": self.empty_frames, "tracks": len(self.tracks)}
        return {"source": str(self.source), **counts}


@click.command("track")
@click.argument("videos", nargs=-1, required=True, type=PATH, metavar="VIDEO...")
@click.option(
    "--frames", "of_frames", is_flag=True, help="A folder is one clip of images, not a set of videos."
)
@model_option
@click.option("--draw", type=PATH, help="Write an annotated .mp4, .webm, .avi or .mkv; or a folder of them.")
@click.option(
    "--out", type=PATH, help="Write the poses: .jsonl, .csv, .json or .coco.json; or a folder of them."
)
@format_option
@click.option("--codec", metavar="FOURCC", help="Of --draw.  [default: by its extension]")
@click.option("--start", type=click.IntRange(0), default=0, help="The first frame, from 0.")
@click.option("--stop", type=click.IntRange(1), help="The frame to stop before.")
@click.option("--step", type=click.IntRange(1), default=1, help="Use every so many frames.")
@smooth_option
@click.option("--max-subjects", type=click.IntRange(1), help="Never use more track ids than this.")
@click.option("--detect-every", type=click.IntRange(1, MAX_DETECT_EVERY), help="Frames.  [default: 0.4 s]")
@click.option("--fps", type=click.FloatRange(0, min_open=True), help="Of a folder of frames.  [default: 25]")
@box_option
@click.option("--boxes", "box_file", type=PATH, metavar="FILE", help="A line of x1 y1 x2 y2 for each frame.")
@box_kind_option
@json_option
@threads_option
def command(
    videos: tuple[Path, ...],
    of_frames: bool,
    model: str | None,
    draw: Path | None,
    out: Path | None,
    file_format: str | None,
    codec: str | None,
    box_file: Path | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Follow people and their poses through video. Run it again to resume after an interruption."""
    if options["stop"] is not None and options["stop"] <= options["start"]:
        raise click.UsageError("--stop must be after --start")
    if box_file and options["boxes"]:
        raise click.UsageError("give either --box or --boxes")
    clips = _plan(_sources(videos, of_frames), out, draw, file_format)
    if box_file and box_file.resolve() in {clip.out.resolve() for clip in clips if clip.out}:
        raise InputError(f"the output would replace {box_file}")
    options |= {"model": load_model(model), "boxes": options["boxes"] or None}
    follow = functools.partial(_follow, options=options, box_file=box_file, codec=codec)
    for path, group in itertools.groupby(clips, lambda clip: clip.out):
        with suppress(_NothingToWrite), closing(_past_failures(list(group), follow)) as results:
            if path:
                write_poses(path, results, file_format=file_format)
            else:
                deque(results, maxlen=0)
    status = _finish(clips, as_json)
    if not (out or draw or as_json or status):
        click.echo("Nothing was saved: --out writes the poses, and --draw an annotated video.")
    return status


def _follow(
    clip: _Clip, *, options: dict[str, Any], box_file: Path | None, codec: str | None
) -> Iterator[Poses]:
    """One clip's poses, drawn and counted as they pass."""
    start, stop, step = options["start"], options["stop"], options["step"]
    video = Video(clip.source, fps=options["fps"])
    if box_file:
        options = options | {"boxes": read_clip_boxes(box_file, clip.source)}
    results = track(clip.source, checkpoint=clip.checkpoint, **options)
    if clip.draw:
        writer = VideoWriter(clip.draw, video.fps / step, codec=codec)
        results = draw_video(results, video.frames(start=start, stop=stop, step=step), writer)
    expected = video.frame_count and len(range(video.frame_count)[start:stop:step])
    for poses in progress(results, clip.source.name, expected):
        clip.frames += 1
        clip.empty_frames += len(poses) == 0
        clip.tracks.update(poses.ids())
        yield poses
    if not clip.frames:
        raise InputError(f"{clip.source} has no readable frame from {start} on")


def _past_failures(
    clips: Sequence[_Clip], follow: Callable[[_Clip], Iterator[Poses]]
) -> Generator[Poses, None, None]:
    for clip in clips:
        try:
            yield from follow(clip)
        except (ValueError, OSError) as error:
            clip.failed = True
            problem = describe(error)
            warn(f"error: {problem}" if str(clip.source) in problem else f"error: {clip.source}: {problem}")
    if all(clip.failed for clip in clips):
        raise _NothingToWrite


class _NothingToWrite(Exception):
    """Keeps an earlier output file."""


def _sources(paths: Sequence[Path], of_frames: bool) -> list[Path]:
    sources = []
    for path in paths:
        if of_frames or not path.is_dir():
            sources.append(path)
        elif inside := sorted(p for p in path.glob("[!.]*") if is_video(p)):
            sources += inside
        else:
            raise InputError(f"{path} holds no videos; if its images are the frames of one, add --frames")
    return list(dict.fromkeys(sources))


def _plan(
    sources: Sequence[Path], out: Path | None, draw: Path | None, file_format: str | None
) -> list[_Clip]:
    """A path without an extension is a folder, with a file for each clip."""

    def files(path: Path | None, extension: str) -> list[Path | None]:
        if path is None or not (path.is_dir() or not (path.suffix or path.exists())):
            return [path] * len(sources)
        path.mkdir(parents=True, exist_ok=True)
        return [*distinct(path / f"{source.absolute().stem}{extension}" for source in sources)]

    outs = files(out, EXPORTERS[file_format or "jsonl"].ending)
    draws = files(draw, ".mp4")
    if draw and len(set(draws)) < len(sources):
        raise click.UsageError("with several videos, --draw must be a folder")
    if clashes := {p.resolve() for p in outs + draws if p} & {source.resolve() for source in sources}:
        raise InputError(f"the output would replace {min(clashes)}")
    clips = []
    for number, (source, own_out, own_draw) in enumerate(zip(sources, outs, draws, strict=True)):
        beside = own_out or own_draw
        if beside and not beside.parent.is_dir():
            raise InputError(f"cannot write {beside}: there is no folder {beside.parent}")
        resumable = beside and (beside.is_file() or not beside.exists())  # not a pipe or a device
        checkpoint = beside.with_name(f"{beside.name}.{number}.checkpoint") if beside and resumable else None
        clips.append(_Clip(source, own_out, own_draw, checkpoint))
    return clips


def _finish(clips: Sequence[_Clip], as_json: bool) -> int:
    for clip in clips:
        if clip.checkpoint and not (clip.failed and clip.frames):
            clip.checkpoint.unlink(missing_ok=True)
    summaries = [clip.summary() for clip in clips if not clip.failed]
    if as_json:
        print_json(summaries)
    elif summaries:
        print_table([key.replace("_", " ") for key in summaries[0]], (list(s.values()) for s in summaries))
    return int(len(summaries) < len(clips))
