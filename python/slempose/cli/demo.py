from pathlib import Path

import click

from slempose.cli.shared import PATH, json_option, print_json, print_table, threads_option
from slempose.jobs.demo import PEOPLE, run_demo


@click.command("demo")
@click.option("--out", type=PATH, default="slempose-demo", metavar="DIR", help="Where to write the results.")
@json_option
@threads_option
def command(out: Path, as_json: bool) -> None:
    """Find poses in bundled pictures, and search such pictures by example."""
    demo = run_demo(out)
    if as_json:
        hits = [hit.to_dict() for hit in demo.hits]
        print_json(
            {
                "poses": [each.to_dict() for each in demo.poses],
                "hits": hits,
                "written": list(map(str, demo.written)),
            }
        )
        return
    scores = (" ".join(f"{score:.2f}" for score in each.scores) for each in demo.poses)
    print_table(["picture", "people", "scores"], zip(PEOPLE, map(len, demo.poses), scores, strict=True))
    click.echo()
    print_table(["most like the query", "score"], [[hit.id, f"{hit.score:.3f}"] for hit in demo.hits])
    click.echo(f"\nlook at {' and '.join(map(click.format_filename, demo.written))}")
