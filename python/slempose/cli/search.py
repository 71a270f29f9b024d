from pathlib import Path
from typing import Any

import click

from slempose.cli.shared import (
    PATH,
    BoxType,
    cluster_option,
    json_option,
    print_json,
    print_table,
    threads_option,
    warn,
)
from slempose.io.vectors import is_vector_file
from slempose.jobs.search import Answer, search_index
from slempose.search import Hit, Index
from slempose.search.records import Box


@click.command("search")
@click.argument("path", metavar="INDEX", type=PATH)
@click.argument("query", required=False, type=PATH)
@click.option("--id", "entry", metavar="ID", help="Search for what is like this entry, instead of a QUERY.")
@click.option(
    "--like", multiple=True, metavar="ID", help="An entry to find more of, with or without a QUERY."
)
@click.option("--unlike", multiple=True, metavar="ID", help="An entry that was wrong.")
@click.option("-k", type=click.IntRange(1), default=10, metavar="N", help="How many hits.")
@click.option("--box", type=BoxType(), help="The part of the picture, or the person's torso, to search for.")
@click.option("--mirror", is_flag=True, help="Match the query's mirror image too.")
@click.option("--within", metavar="FOLDER", help="Only what lies in this folder.")
@click.option("--since", metavar="DATE", help="Only pictures from this year, month or day on, as 2019-05-01.")
@click.option("--until", metavar="DATE", help="Only pictures up to and including this year, month or day.")
@click.option(
    "--min-score", type=click.FloatRange(max=1), metavar="X", help="Only hits that score this much."
)
@click.option("--exact", is_flag=True, help="Score every entry, even if the index has a short list.")
@click.option("--sheet", type=PATH, metavar="OUT.png", help="Draw the query and its hits.")
@cluster_option
@json_option
@threads_option
def command(path: Path, query: Path | None, as_json: bool, **options: Any) -> None:
    """Find what is most like QUERY: a picture, a skeleton in .json or .jsonl, or a vector file's rows."""
    if (given := (query is not None) + (options["entry"] is not None)) != 1 and (
        given or not options["like"]
    ):
        raise click.UsageError("give either a QUERY or --id, or only --like")
    if query is not None and is_vector_file(query) and (options["box"] or options["mirror"]):
        raise click.UsageError("--box and --mirror need a picture")
    index = Index.open(path)
    answers = search_index(index, query, **options)
    if as_json:
        for name, hits in answers:
            print_json({"query": name, "hits": [hit.to_dict() for hit in hits]})
    else:
        is_picture = not is_vector_file(query) if query else options["entry"] is not None
        _print(answers, verifies=is_picture and index.snapshot().encoder.local is not None)


def _print(answers: list[Answer], verifies: bool) -> None:
    rows = [
        {"query": name if answers[1:] else None, "rank": rank, **_cells(hit, verifies)}
        for name, hits in answers
        for rank, hit in enumerate(hits, 1)
    ]
    header = [key for key in rows[0] if any(row[key] is not None for row in rows)] if rows else ["no hits"]
    print_table(header, ([row[key] for key in header] for row in rows))
    if verifies and rows and not any(hit.verified for hit in answers[0].hits):
        warn("no match was verified: these hits only look alike")


def _cells(hit: Hit, verifies: bool) -> dict[str, Any]:
    return {
        "score": f"{hit.score:.3f}",
        "id": hit.id,
        "frame": hit.frame,
        "match": ("verified" if hit.verified else "lookalike") if verifies else None,
        "box": _corners(hit.box or hit.match_box),
        "file": hit.stale,
    }


def _corners(box: Box | None) -> str | None:
    return box and ",".join(f"{value:.0f}" for value in box)
