from pathlib import Path

import click

from slempose.cli._shared import PATH, json_option, print_json, print_table, threads_option
from slempose.demo import run_demo


@click.command("demo")
@click.option("--out", type=PATH, default="slempose-demo", metavar="DIR", help="Where to write the results.")
@json_option
@threads_option
def command(out: Path, as_json: bool) -> None:
    """Find a pose in a bundled picture, and search such pictures by example."""
    demo = run_demo(out)
    if as_json:
        poses, hits = ([each.to_dict() for each in found] for found in (demo.poses.values(), demo.hits))
        print_json({"poses": poses, "hits": hits, "written": list(map(str, demo.written))})
        return
    print_table(
        ["picture", "people", "scores"],
        [
            [name, len(found), " ".join(f"{s:.2f}" for s in found.scores)]
            for name, found in demo.poses.items()
        ],
    )
    click.echo()
    print_table(["most like the query", "score"], [[hit.id, f"{hit.score:.3f}"] for hit in demo.hits])
    click.echo(f"\nlook at {' and '.join(map(click.format_filename, demo.written))}")
