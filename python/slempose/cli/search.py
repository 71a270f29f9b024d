import re
from pathlib import Path
from typing import Any

import click

from slempose.cli._shared import (
    PATH,
    BoxType,
    cluster_option,
    json_option,
    print_json,
    print_table,
    threads_option,
)
from slempose.errors import FormatError
from slempose.io.text import read_json
from slempose.io.vectors import is_vector_file, read_vectors
from slempose.search import Hit, Index
from slempose.search.sheet import write_sheet


@click.command("search")
@click.argument("path", metavar="INDEX", type=PATH)
@click.argument("query", required=False, type=PATH)
@click.option("--id", "entry", metavar="ID", help="Search for what is like this entry, instead of a QUERY.")
@click.option("-k", type=click.IntRange(1), default=10, metavar="N", help="How many hits.")
@click.option("--box", type=BoxType(), help="The part of the picture, or the person's torso, to search for.")
@click.option("--mirror", is_flag=True, help="Match the query's mirror image too.")
@click.option("--exact", is_flag=True, help="Score every entry, even if the index has a short list.")
@click.option("--sheet", type=PATH, metavar="OUT.png", help="Draw the query and its hits.")
@cluster_option
@json_option
@threads_option
def command(
    path: Path,
    query: Path | None,
    entry: str | None,
    box: list[float] | None,
    mirror: bool,
    sheet: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find what is most like QUERY: a picture, a skeleton in a .json file, or each row of a vector file."""
    if (query is None) == (entry is None):
        raise click.UsageError("give either a QUERY or --id")
    index = Index.open(path)
    shown: Path | Hit | None = None
    if query is not None and is_vector_file(query):
        if box or mirror:
            raise click.UsageError("--box and --mirror need a picture")
        vectors = read_vectors(query)
        results = index.search_many(vectors.values, **options)
        names: list[Any] = vectors.ids or list(range(len(results)))
    else:
        asked: dict[str, Any] = {"image": query}
        if entry is not None:
            asked = {"id": _known_id(index, entry)}
        elif query is not None and query.suffix.lower() == ".json":
            asked = {"pose": _read_skeleton(query)}
        results = [index.search(**asked, box=box, mirror=mirror, **options)]
        names = [asked.get("id", str(query))]
        shown = index[asked["id"]] if "id" in asked else asked.get("image")
    _print(names, results, as_json)
    if sheet:
        write_sheet(sheet, results if len(results) > 1 else results[0], query=shown, box=box)


def _known_id(index: Index, text: str) -> Any:
    return int(text) if text not in index and re.fullmatch(r"-?[0-9]{1,18}", text) else text


def _read_skeleton(path: Path) -> Any:
    """Joints by name, or the first subject of what `slempose pose` wrote."""
    content = read_json(path)
    try:
        picture = content[0] if isinstance(content, list) and isinstance(content[0], dict) else content
        if "subjects" not in picture:
            return picture
        subject = picture["subjects"][0]
        return {name: [*point, subject["confidence"][name]] for name, point in subject["keypoints"].items()}
    except (AttributeError, LookupError, TypeError) as error:
        raise FormatError(f'{path} holds no pose: write it as {{"left_shoulder": [x, y], ...}}') from error


def _print(names: list[Any], results: list[list[Hit]], as_json: bool) -> None:
    if as_json:
        for name, hits in zip(names, results, strict=True):
            print_json({"query": name, "hits": [hit.to_dict() for hit in hits]})
        return
    rows = [
        {
            "query": name if len(names) > 1 else None,
            "rank": rank,
            "score": f"{hit.score:.3f}",
            "id": hit.id,
            "frame": hit.frame,
            "box": hit.box and ",".join(f"{value:.0f}" for value in hit.box),
        }
        for name, hits in zip(names, results, strict=True)
        for rank, hit in enumerate(hits, 1)
    ]
    header = [key for key in rows[0] if any(row[key] is not None for row in rows)] if rows else ["no hits"]
    print_table(header, (["" if row[key] is None else row[key] for key in header] for row in rows))
