from pathlib import Path

import click

from slempose.cli.shared import PATH, json_option, print_json, print_table
from slempose.search import Index


@click.command("info")
@click.argument("path", metavar="INDEX", type=PATH)
@json_option
def command(path: Path, as_json: bool) -> None:
    """Say what an index holds, and how it was made."""
    info = Index.open(path).info()
    facts = vars(info) | {"folders": list(map(str, info.folders))}
    if as_json:
        print_json(facts)
        return
    facts["size"] = f"{info.size / 1e6:.1f} MB"
    rows = [
        (name.replace("_", " "), {True: "yes", False: "no"}[value] if isinstance(value, bool) else value)
        for name, values in facts.items()
        for value in (values if isinstance(values, list) else [values])
        if value is not None
    ]
    print_table(["index", click.format_filename(path)], rows)
