from pathlib import Path

import click

from slempose.cli.shared import PATH, echo, json_option, print_json
from slempose.jobs.index import remove_entries
from slempose.search import Index


@click.command("remove")
@click.argument("path", metavar="INDEX", type=PATH)
@click.argument("names", metavar="ID|FILE|FOLDER...", nargs=-1, required=True)
@json_option
def command(path: Path, names: tuple[str, ...], as_json: bool) -> None:
    """Take entries out of an index. No picture is deleted.

    Indexing their folder again brings them back, unless it is given --exclude.
    """
    index = Index.open(path)
    removed = remove_entries(index, names)
    if as_json:
        print_json({"removed": removed, "entries": len(index)})
    else:
        echo(f"{click.format_filename(path)} has {len(index)} entries: {removed} removed")
