from pathlib import Path
from typing import Any

import click

from slempose.cli.shared import (
    PATH,
    echo,
    json_option,
    print_json,
    print_table,
    printable,
    report_failure,
    threads_option,
    warn,
)
from slempose.jobs.duplicates import count_stale, move_aside, undo
from slempose.jobs.job import Job
from slempose.search import Hit, Index
from slempose.search.duplicates import Duplicate, Group
from slempose.search.duplicates.moved_list import Move
from slempose.search.listing import indexed_files
from slempose.search.sheet import write_sheet

_KINDS = {"bytes": "same bytes", "picture": "same picture", "similar": "similar"}


@click.command("duplicates")
@click.argument("path", metavar="INDEX", type=PATH, required=False)
@click.option("--similar", is_flag=True, help="Also group separate shots of one scene.")
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1, min_open=True),
    help="Group by cosines of at least this, as vectors and poses always are.",
)
@click.option("--sheet", type=PATH, metavar="OUT.png", help="Draw the groups, one to a row.")
@click.option("--move-to", type=PATH, metavar="FOLDER", help="Move the redundant copies into this folder.")
@click.option(
    "--undo", "moved_to", type=PATH, metavar="FOLDER", help="Put back what was moved into this folder."
)
@json_option
@threads_option
def command(
    path: Path | None,
    sheet: Path | None,
    move_to: Path | None,
    moved_to: Path | None,
    as_json: bool,
    **options: Any,
) -> int:
    """List the files that have the same bytes or show the same picture, the best copy first.

    Nothing is ever deleted or replaced.
    """
    failures = []

    def failed(source: object, error: Exception) -> None:
        failures.append(source)
        report_failure(source, error)

    if moved_to is not None:
        if sheet or move_to or any(options.values()):
            raise click.UsageError("--undo goes with no other option but --json")
        moves = undo(moved_to, on_error=failed)
        print_json({"restored": _records(moves)}) if as_json else echo(f"put back {_files(len(moves))}")
        return int(bool(failures))
    if path is None:
        raise click.UsageError("give an INDEX, or --undo FOLDER")
    if move_to and any(options.values()):
        raise click.UsageError("--move-to moves only copies, so it cannot go with --similar or --threshold")

    index = Index.open(path)
    if stale := count_stale(index):
        warn(f"left out {_files(stale)}, missing or changed since indexing")
    with Job() as job:
        job.output(sheet, inputs=(file for _, file in indexed_files(index.snapshot())))
        groups = index.duplicates(**options)
        if sheet:  # While the pictures are still in their places.
            write_sheet(sheet, groups, caption=lambda hit: "  ".join(_details(hit)))
    moves = move_aside(index, groups, move_to, on_error=failed) if move_to else []
    if as_json:
        listed = [[each.to_dict() | {"kind": group.kind} for each in group] for group in groups]
        print_json({"groups": listed} | ({"moved": _records(moves)} if move_to else {}))
    else:
        _print_groups(groups, {move.original for move in moves})
        if moves:
            echo(printable(f"moved {_files(len(moves))} to {move_to}; --undo puts them back"))
    return int(bool(failures))


def _print_groups(groups: list[Group], moved: set[Path]) -> None:
    def role(group: Group, member: Duplicate) -> str:
        if group.kind == "similar":
            return ""
        if member.redundant:
            return "moved" if member.path in moved else "redundant"
        return "best" if member is group[0] else "keep"

    header = ["group", "kind", "copy", "score", "pixels", "bytes", "date", "id"]
    rows = [
        [number, _KINDS[group.kind], role(group, each), f"{each.score:.3f}", *_details(each), each.id]
        for number, group in enumerate(groups, 1)
        for each in group
    ]
    filled = [place for place in range(len(header)) if any(row[place] != "" for row in rows)]
    print_table(
        [header[place] for place in filled] or ["no duplicates"],
        ([row[place] for place in filled] for row in rows),
    )


def _details(hit: Hit) -> list[str]:
    if (file := hit.file) is None:
        return ["", "", ""]
    return [f"{file.width}x{file.height}" if file.width else "", f"{file.size:,}", f"{file.date:%Y-%m-%d}"]


def _files(count: int) -> str:
    return f"{count} file{'s' * (count != 1)}"


def _records(moves: list[Move]) -> list[dict[str, str]]:
    return [{"original": str(move.original), "aside": str(move.aside)} for move in moves]
