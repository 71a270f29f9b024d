import re
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from slempose.cli.shared import (
    PATH,
    cluster_option,
    echo,
    json_option,
    print_json,
    print_table,
    report_failure,
    threads_option,
)
from slempose.cli.shared.pose_options import (
    box_kind_option,
    box_option,
    format_option,
    locator_option,
    model_option,
    smooth_option,
)
from slempose.errors import InputError
from slempose.io.video import Position, Video, check_range, is_live
from slempose.jobs.pose import load_models
from slempose.jobs.track import track_videos
from slempose.jobs.track.plan import find_videos
from slempose.jobs.track.settings import Outputs, TrackSettings, VideoSource
from slempose.pose.angles import PERSON_ANGLES
from slempose.pose.tracking import MAX_DETECT_EVERY
from slempose.pose.tracking.clip import TrackOptions

_CLOCK = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,6}):)?(\d{1,9}(?:[.,]\d*)?|[.,]\d+) ?s?")
_SHOWN_EXCHANGES = 10
_WHY_BLANK = "An angle is blank where a joint is unseen or in doubt, or a limb points at the camera."


def _source(text: str) -> VideoSource:
    if text.isdecimal() and not Path(text).exists():
        return int(text)
    return text if is_live(text) else Path(text)


def _position(text: str | int) -> Position:
    if str(text).isdecimal():
        return int(text)
    if not (found := _CLOCK.fullmatch(str(text))):
        raise ValueError(f"{text!r} is neither a frame's number nor a time such as 2.5s or 1:30")
    hours, minutes, seconds = (float((part or "0").replace(",", ".")) for part in found.groups())
    return timedelta(hours=hours, minutes=minutes, seconds=seconds)


def _angle(text: str) -> tuple[str, Sequence[str]]:
    if text in PERSON_ANGLES:
        return text, PERSON_ANGLES[text]
    if len(joints := tuple(joint.strip() for joint in text.split(","))) != 3:
        raise ValueError(
            f"{text!r} is neither three joints with commas nor one of {', '.join(PERSON_ANGLES)}"
        )
    return "-".join(joints), joints


@click.command("track")
@click.argument("videos", nargs=-1, required=True, type=_source, metavar="VIDEO|CAMERA|URL...")
@click.option(
    "--frames", "of_frames", is_flag=True, help="A folder is one clip of images, not a set of videos."
)
@model_option
@locator_option
@click.option("--live", is_flag=True, help="Answer each frame at once, and show it in a window.")
@click.option(
    "--out", type=PATH, help="Write the poses: .jsonl, .csv, .h5, .slp and more; or a folder of them."
)
@format_option
@click.option("--draw", type=PATH, help="Write an annotated .mp4, .webm, .avi or .mkv; or a folder of them.")
@click.option("--codec", metavar="NAME", help="Of --draw.  [default: H.264, or VP9 in .webm]")
@click.option(
    "--angles", type=PATH, metavar="FILE", help="Write angles as CSV, a row for each frame and subject."
)
@click.option("--plot", type=PATH, metavar="FILE", help="Draw angles over time, as a PNG picture.")
@click.option(
    "--angle",
    "chosen",
    type=_angle,
    multiple=True,
    metavar="NAME|A,B,C",
    help="Such as left_knee, or the angle at joint B. Repeatable.  [default: elbows, shoulders, hips, knees]",
)
@click.option(
    "--from", "stored", type=PATH, metavar="POSES", help="Use an earlier --out, and do not track again."
)
@click.option(
    "--keep",
    "kept_ids",
    type=click.IntRange(0),
    multiple=True,
    metavar="ID",
    help="Only this track. Repeatable.",
)
@click.option("--swap-sides", is_flag=True, help="Exchange left and right, as for a mirrored camera.")
@click.option(
    "--start", type=_position, default=0, metavar="FRAME|TIME", help="The first frame, or a time: 2.5s, 1:30."
)
@click.option("--stop", type=_position, metavar="FRAME|TIME", help="The frame or time to stop before.")
@click.option("--step", type=click.IntRange(1), default=1, help="Use every so many frames.")
@smooth_option
@click.option("--max-subjects", type=click.IntRange(1), help="Never use more track ids than this.")
@click.option("--detect-every", type=click.IntRange(1, MAX_DETECT_EVERY), help="Frames.  [default: 0.4 s]")
@click.option(
    "--fps",
    type=click.FloatRange(0, min_open=True),
    help="The rate at which slow motion, or a folder's frames, were taken.  [default: the file's own, or 25]",
)
@box_option
@click.option("--boxes", "box_file", type=PATH, metavar="FILE", help="A line of x1 y1 x2 y2 for each frame.")
@box_kind_option
@cluster_option
@json_option
@threads_option
def command(
    videos: Sequence[VideoSource], model: str | None, client: str | None, as_json: bool, **given: Any
) -> int:
    """Follow people or animals through video. Run it again to resume after an interruption.

    A camera is given by its number, from 0.
    """
    _check_usage(videos, model, given)
    sources = list(dict.fromkeys(videos)) if given["of_frames"] else find_videos(videos)
    outputs = Outputs(
        poses=given["out"],
        drawing=given["draw"],
        **{name: given[name] for name in ("file_format", "codec", "angles", "plot")},
    )
    names = ("box_kind", "start", "stop", "step", "smooth", "max_subjects", "detect_every")
    settings = TrackSettings(
        model=None if given["stored"] else load_models(model, given["locator"]),
        options=TrackOptions(boxes=given["boxes"] or None, **{name: given[name] for name in names}),
        angles=dict(given["chosen"]) if given["chosen"] or outputs.angles or outputs.plot else None,
        **{name: given[name] for name in ("stored", "fps", "box_file", "live", "kept_ids", "swap_sides")},
    )
    with _ending_on_signals() as watch:
        on_open = watch if is_live(sources[0]) else None
        done = track_videos(
            sources,
            settings,
            outputs,
            inputs=[model, given["locator"]],
            client=client,
            on_error=report_failure,
            on_open=on_open,
        )
        summaries = [summary.to_dict() for summary in done]
        if as_json:
            print_json(summaries)
        elif summaries:
            _print_summaries(summaries)
            if not (outputs.poses or outputs.drawing or settings.angles is not None):
                echo("Nothing was saved: --out writes the poses, and --draw an annotated video.")
    return int(len(summaries) < len(sources))


def _check_usage(videos: Sequence[VideoSource], model: str | None, given: dict[str, Any]) -> None:
    try:
        check_range(given["start"], given["stop"], given["step"])
    except InputError as error:
        raise click.UsageError("--stop must be after --start") from error
    passing = any(map(is_live, videos))
    of_tracking = ("locator", "boxes", "box_file", "box_kind", "max_subjects", "detect_every", "live")
    if given["box_file"] and given["boxes"]:
        raise click.UsageError("give either --box or --boxes")
    if passing and len(videos) > 1:
        raise click.UsageError("a camera or a URL is tracked alone")
    if given["smooth"] and (passing or given["live"]):
        raise click.UsageError("--smooth looks ahead, which live tracking cannot; use it later, with --from")
    if given["stored"] and (model or passing or any(given[name] for name in of_tracking)):
        raise click.UsageError(
            "--from does not track, so it takes no model, boxes, camera or tracking option"
        )


@contextmanager
def _ending_on_signals() -> Iterator[Callable[[Video], None]]:
    """Ctrl-C is how a camera's recording ends, so it is finished and written like any whole video."""
    earlier: dict[int, Any] = {}
    received: list[int] = []

    def restore() -> None:
        while earlier:
            signal.signal(*earlier.popitem())

    def watch(video: Video) -> None:
        def end(number: int, _: object) -> None:
            received.append(number)
            restore()
            video.stop()

        if threading.current_thread() is threading.main_thread():
            earlier.update({number: signal.signal(number, end) for number in (signal.SIGINT, signal.SIGTERM)})

    try:
        yield watch
    finally:
        restore()
    if received:
        signal.raise_signal(received[0])


def _print_summaries(summaries: Sequence[dict[str, Any]]) -> None:
    def table(rows: Sequence[dict[str, Any]]) -> None:
        print_table([key.replace("_", " ") for key in rows[0]], ([*row.values()] for row in rows))

    table([{key: value for key, value in each.items() if not isinstance(value, list)} for each in summaries])
    for each in summaries:
        if angles := each.get("angles"):
            echo("")
            table([{"source": each["source"]} | row for row in angles] if len(summaries) > 1 else angles)
            if any(row["least"] is None for row in angles):
                echo(_WHY_BLANK)
        if exchanges := each.get("exchanges"):
            echo("\nIds are likeliest to have been exchanged here:")
            table([{"source": each["source"]} | row for row in exchanges[:_SHOWN_EXCHANGES]])
