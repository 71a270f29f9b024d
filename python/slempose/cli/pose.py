from collections import deque
from collections.abc import Iterator
from pathlib import Path

import click

from slempose.cli._pose_options import box_kind_option, box_option, format_option, model_option
from slempose.cli._shared import (
    PATH,
    cluster_option,
    json_option,
    print_json,
    print_table,
    threads_option,
    warn,
)
from slempose.errors import describe
from slempose.export import write_poses
from slempose.io.images import IMAGE_SUFFIXES
from slempose.io.video import is_video
from slempose.jobs.pose import predict_files
from slempose.pose.boxes import BoxKind
from slempose.pose.poses import Poses

_MOST_ROWS = 40


@click.command("pose")
@click.argument("paths", nargs=-1, required=True, type=PATH, metavar="IMAGE|FOLDER...")
@model_option
@box_option
@box_kind_option
@click.option("--draw", type=PATH, metavar="DIR", help="Write an overlay of each picture here.")
@click.option("--out", type=PATH, metavar="FILE", help="Write the poses: .json, .jsonl, .csv or .coco.json.")
@format_option
@click.option("--ids-from", type=PATH, metavar="FILE", help="COCO labels whose image ids --out is to use.")
@cluster_option
@json_option
@threads_option
def command(
    paths: tuple[Path, ...],
    model: str | None,
    boxes: tuple[list[float], ...],
    box_kind: BoxKind | None,
    draw: Path | None,
    out: Path | None,
    file_format: str | None,
    ids_from: Path | None,
    client: str | None,
    as_json: bool,
) -> int:
    """Estimate the poses of the people in pictures."""
    if out and out.suffix.lower() in IMAGE_SUFFIXES:
        raise click.UsageError(
            f"--out is for records, and would replace the picture {out}; --draw writes overlays"
        )
    if draw and draw.suffix.lower() in IMAGE_SUFFIXES and not draw.is_dir():
        raise click.UsageError(f"--draw takes a folder for the overlays, and {draw} is named like a picture")
    if not out and (file_format or ids_from):
        raise click.UsageError("--format and --ids-from go with --out")
    failed: list[Path] = []
    shown: list[Poses] = []
    subjects: list[int] = []

    def report(path: Path, error: Exception) -> None:
        failed.append(path)
        hint = "; for video, use slempose track" * is_video(path)
        warn(f"error: {describe(error)}{hint}")

    def results() -> Iterator[Poses]:
        for poses in predict_files(
            paths,
            model=model,
            boxes=boxes or None,
            box_kind=box_kind,
            draw=draw,
            on_error=report,
            client=client,
        ):
            subjects.append(len(poses))
            if as_json or not out or len(shown) < _MOST_ROWS:
                shown.append(poses)
            yield poses
        if not subjects:  # Keeps an earlier --out file.
            raise click.exceptions.Exit(1)

    if out:
        write_poses(out, results(), file_format=file_format, ids_from=ids_from)
    else:
        deque(results(), maxlen=0)
    if as_json:
        print_json([poses.to_dict() for poses in shown])
    elif len(shown) == 1 and len(shown[0]):
        _print_joints(shown[0])
    else:
        _print_pictures(shown)
        if len(subjects) > len(shown):
            click.echo(f"and {len(subjects) - len(shown)} more")
        click.echo(f"pictures: {len(subjects)}, subjects: {sum(subjects)}, failed: {len(failed)}")
        if not all(subjects):
            click.echo(
                "The detector looks for head and shoulders from the front; for anyone it missed, give --box."
            )
    return 1 if failed else 0


def _print_joints(poses: Poses) -> None:
    columns = ("track_id", "joint", "x", "y", "confidence")
    rows = [["" if row[key] is None else row[key] for key in columns] for row in poses.records()]
    print_table(["subject", *columns[1:]], rows)


def _print_pictures(results: list[Poses]) -> None:
    rows = [
        [
            poses.source if poses.frame is None else f"{poses.source}, page {poses.frame}",
            len(poses),
            " ".join(f"{score:.2f}" for score in poses.scores),
        ]
        for poses in results
    ]
    print_table(["picture", "subjects", "scores"], rows)
