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
    threads_option,
    warn,
)
from slempose.cli.shared.pose_options import (
    box_kind_option,
    box_option,
    format_option,
    locator_option,
    model_option,
)
from slempose.errors import describe
from slempose.io.kinds import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from slempose.jobs.pose import PoseSummary, pose_files
from slempose.pose.poses import Poses

_MOST_ROWS = 40


@click.command("pose")
@click.argument("paths", nargs=-1, required=True, type=PATH, metavar="IMAGE|FOLDER...")
@model_option
@locator_option
@box_option
@box_kind_option
@click.option("--draw", type=PATH, metavar="DIR", help="Write an overlay of each picture here.")
@click.option("--out", type=PATH, metavar="FILE", help="Write the poses: .json, .jsonl, .csv, .coco.json...")
@format_option
@click.option("--ids-from", type=PATH, metavar="FILE", help="COCO labels whose image ids --out is to use.")
@click.option("--explain", type=PATH, metavar="FOLDER", help="Draw the inside of each prediction here.")
@click.option(
    "--labels", type=PATH, metavar="DATASET", help="With --explain: draw the true poses from these."
)
@cluster_option
@json_option
@threads_option
def command(paths: tuple[Path, ...], boxes: tuple[list[float], ...], as_json: bool, **options: Any) -> int:
    """Estimate the poses of the people in pictures."""
    _check_usage(**options)
    keep = _MOST_ROWS if options["out"] and not as_json else None
    summary = pose_files(paths, boxes=boxes or None, keep=keep, on_error=_report, **options)
    if summary.pictures and as_json:
        print_json([poses.to_dict() for poses in summary.first])
    elif summary.pictures == 1 and summary.subjects:
        _print_joints(summary.first[0])
    elif summary.pictures:
        _print_pictures(summary)
    return 1 if summary.failed else 0


def _check_usage(out: Path | None, draw: Path | None, **options: Any) -> None:
    if out and out.suffix.lower() in IMAGE_SUFFIXES:
        raise click.UsageError(
            f"--out is for records, and would replace the picture {out}; --draw writes overlays"
        )
    if draw and draw.suffix.lower() in IMAGE_SUFFIXES and not draw.is_dir():
        raise click.UsageError(f"--draw takes a folder for the overlays, and {draw} is named like a picture")
    if not out and (options["file_format"] or options["ids_from"]):
        raise click.UsageError("--format and --ids-from go with --out")
    if options["labels"] and not options["explain"]:
        raise click.UsageError("--labels goes with --explain")


def _report(path: Path, error: Exception) -> None:
    hint = "; for video, use slempose track" * (path.suffix.lower() in VIDEO_SUFFIXES)
    warn(f"error: {describe(error)}{hint}")


def _print_joints(poses: Poses) -> None:
    columns = ("track_id", "joint", "x", "y", "confidence")
    rows = [[row[key] for key in columns] for row in poses.records()]
    print_table(["subject", *columns[1:]], rows)


def _print_pictures(summary: PoseSummary) -> None:
    rows = [
        [
            poses.source if poses.frame is None else f"{poses.source}, page {poses.frame}",
            len(poses),
            " ".join(f"{score:.2f}" for score in poses.scores),
        ]
        for poses in summary.first
    ]
    print_table(["picture", "subjects", "scores"], rows)
    if summary.pictures > len(rows):
        echo(f"and {summary.pictures - len(rows)} more")
    echo(f"pictures: {summary.pictures}, subjects: {summary.subjects}, failed: {summary.failed}")
    if summary.empty_pictures:
        echo("For anyone who was missed, give --box.")
