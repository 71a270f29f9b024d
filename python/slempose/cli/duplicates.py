from pathlib import Path

import click

from slempose.cli._shared import PATH, json_option, print_json, print_table, threads_option
from slempose.search import Index
from slempose.search.sheet import write_sheet


@click.command("duplicates")
@click.argument("path", metavar="INDEX", type=PATH)
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1, min_open=True),
    help="The lowest score that links two entries.  [default: 0.7 with a SLEM]",
)
@click.option("--sheet", type=PATH, metavar="OUT.png", help="Draw the groups, one to a row.")
@json_option
@threads_option
def command(path: Path, threshold: float | None, sheet: Path | None, as_json: bool) -> None:
    """List groups of near-identical entries. Nothing is deleted."""
    groups = Index.open(path).duplicates(threshold=threshold)
    if as_json:
        print_json({"groups": [[hit.to_dict() for hit in group] for group in groups]})
    else:
        rows = [
            (number, f"{hit.score:.3f}", hit.id) for number, group in enumerate(groups, 1) for hit in group
        ]
        print_table(["group", "score", "id"] if rows else ["no duplicates"], rows)
    if sheet:
        write_sheet(sheet, groups)
