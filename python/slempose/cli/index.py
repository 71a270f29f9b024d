from pathlib import Path
from typing import Any

import click

from slempose.cli.shared import PATH, cluster_option, echo, json_option, print_json, threads_option
from slempose.jobs.index import build_index
from slempose.retrieval.solvers.kernel import KERNELS
from slempose.search.index import WAIT_SECONDS


@click.command("index")
@click.argument("source", metavar="FOLDER|VECTORS", type=PATH)
@click.argument("path", metavar="INDEX", type=PATH)
@click.option("--prune", is_flag=True, help="Forget the files, or rows, that are gone.")
@click.option(
    "--exclude", multiple=True, metavar="PATTERN", help="Leave out such files and folders, in later runs too."
)
@click.option("--stop-excluding", multiple=True, metavar="PATTERN", help="Drop a remembered pattern.")
@click.option(
    "--local-features/--no-local-features",
    default=None,
    help="Keep what finds and verifies a detail; an existing index gets them too.  [default: for pictures]",
)
@click.option(
    "--descriptor", metavar="D", help="A name, a saved descriptor, or pose[:MODEL].  [default: vlad]"
)
@click.option("--slem", metavar="FILE|none", help="A saved SLEM, or none.  [default: the descriptor's own]")
@click.option("--negatives", type=PATH, metavar="FOLDER|VECTORS", help="Fit a SLEM on this unrelated pool.")
@click.option(
    "--kernel",
    type=click.Choice(KERNELS),
    help="That SLEM's kernel.  [default: linear; for histograms, intersection]",
)
@click.option("--rank", type=click.IntRange(1), metavar="N", help="That SLEM's rank.  [default: full]")
@click.option(
    "--join-collection", is_flag=True, default=None, help="Add the first entries to the SLEM's pool."
)
@click.option("--dimensions", type=click.IntRange(1), metavar="N", help="Project the vectors to this many.")
@click.option(
    "--precision",
    type=click.Choice(["float32", "float16"]),
    help="Of the vectors.  [default: float16 with local features]",
)
@click.option("--shortlist", is_flag=True, help="Also keep compressed vectors, for faster searches.")
@click.option(
    "--step", type=click.IntRange(1), default=1, metavar="N", help="Take every Nth frame of videos."
)
@click.option(
    "--wait", type=click.FloatRange(0), default=WAIT_SECONDS, help="Seconds to wait for another writer."
)
@click.option("--verify", is_flag=True, help="Afterwards, check the whole index for damage.")
@cluster_option
@json_option
@threads_option
def command(source: Path, path: Path, as_json: bool, **options: Any) -> int:
    """Create or update an index of pictures, people or vectors.

    Only what has changed is described, and an interrupted run resumes. The descriptor, the SLEM, dimensions
    and precision are fixed when the index is created.
    """
    options = {name: value for name, value in options.items() if value is not None}
    if options.keys() & {"kernel", "rank"} and ("negatives" not in options or "slem" in options):
        raise click.UsageError("--kernel and --rank need --negatives, and cannot go with --slem")
    if options.get("slem") == "none":
        options["slem"] = None
    index, changes = build_index(source, path, **options)
    if as_json:
        skipped = {str(file): reason for file, reason in changes.skipped.items()}
        print_json(vars(changes) | {"skipped": skipped, "entries": len(index)})
    else:
        counts = vars(changes) | {"skipped": len(changes.skipped), "passed_over": 0}
        done = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
        advice = " (--prune forgets what is missing)" if changes.missing and not options["prune"] else ""
        echo(f"{click.format_filename(path)} has {len(index)} entries: {done or 'no change'}{advice}")
        if changes.passed_over:
            echo(changes.passed_over_in_words())
    return 1 if changes.skipped else 0
