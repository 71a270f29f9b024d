import dataclasses
from pathlib import Path
from typing import Any

import click

from slempose.cli._shared import PATH, cluster_option, json_option, print_json, threads_option
from slempose.retrieval.slem import Slem
from slempose.retrieval.solvers.kernel import KERNELS
from slempose.search import Index, update_index
from slempose.search.describer import load_describer
from slempose.search.index import WAIT_SECONDS
from slempose.search.settings import default_kernel


@click.command("index")
@click.argument("source", metavar="FOLDER|VECTORS", type=PATH)
@click.argument("path", metavar="INDEX", type=PATH)
@click.option("--prune", is_flag=True, help="Forget the files, or rows, that are gone.")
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
    "--precision", type=click.Choice(["float32", "float16"]), help="Of the vectors.  [default: float32]"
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
def command(
    source: Path,
    path: Path,
    kernel: str | None,
    rank: int | None,
    shortlist: bool,
    verify: bool,
    as_json: bool,
    **options: Any,
) -> int:
    """Create or update an index of pictures, people or vectors.

    Only what has changed is described, and an interrupted run resumes. The descriptor, the SLEM, dimensions
    and precision are fixed when the index is created.
    """
    options = {name: value for name, value in options.items() if value is not None}
    if kernel or rank:
        if "negatives" not in options or "slem" in options:
            raise click.UsageError("--kernel and --rank need --negatives, and cannot go with --slem")
        if kernel is None:
            describer = load_describer(options["descriptor"]) if "descriptor" in options else None
            kernel = default_kernel(describer, options.get("dimensions"))
        options["slem"] = Slem(kernel=kernel, rank=rank)
    elif options.get("slem") == "none":
        options["slem"] = None
    changes = update_index(source, path, shortlist=shortlist, **options)
    index = Index.open(path)
    if verify:
        index.verify()
    counts = dataclasses.asdict(changes)
    if as_json:
        skipped = {str(file): reason for file, reason in changes.skipped.items()}
        print_json(counts | {"skipped": skipped, "entries": len(index)})
    else:
        counts["skipped"] = len(changes.skipped)
        done = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
        advice = " (--prune forgets what is missing)" if changes.missing and not options["prune"] else ""
        click.echo(f"{click.format_filename(path)} has {len(index)} entries: {done or 'no change'}{advice}")
    return 1 if changes.skipped else 0
