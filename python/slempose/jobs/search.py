"""Searching an index with a file or with ids as they are typed, and drawing the hits."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from slempose.errors import FormatError, SlemposeWarning
from slempose.export import stream_poses
from slempose.io.text import read_json
from slempose.io.vectors import is_vector_file, read_vectors
from slempose.jobs.job import Job
from slempose.search import Hit, Index
from slempose.search.listing import indexed_files
from slempose.search.records import Id
from slempose.search.sheet import write_sheet


class Answer(NamedTuple):
    query: Id | None
    """The file, the entry, or a vector's id or row."""
    hits: list[Hit]


def search_index(
    index: Index,
    query: Path | None,
    *,
    entry: str | None = None,
    like: Sequence[str] = (),
    unlike: Sequence[str] = (),
    box: ArrayLike | None = None,
    mirror: bool = False,
    sheet: Path | None = None,
    **options: Any,
) -> list[Answer]:
    """`query` is a picture, a skeleton or a vector file. The `options` are those of `Index.search_many`."""
    with Job(inputs=[query]) as job:
        job.output(sheet, inputs=(path for _, path in indexed_files(index.snapshot())))
        marked: dict[str, Any] = {
            "like": [typed_id(index, each) for each in like],
            "unlike": [typed_id(index, each) for each in unlike],
        }
        if query is not None and is_vector_file(query):
            answers, shown = _search_vectors(index, query, marked, options), None
        else:
            asked = {"id": typed_id(index, entry)} if entry is not None else _read_query(query)
            hits = index.search(**asked, **marked, box=box, mirror=mirror, **options)
            answers = [Answer(str(query) if query else asked.get("id"), hits)]
            shown = index[asked["id"]] if "id" in asked else asked.get("image")
        if (
            (within := options.get("within"))
            and not answers[0].hits
            and not index.browse(within=within).total
        ):
            warnings.warn(f"the index has no entries within {within}", SlemposeWarning, stacklevel=2)
        if sheet:
            write_sheet(
                sheet,
                [each.hits for each in answers] if answers[1:] else answers[0].hits,
                query=shown,
                box=box,
            )
    return answers


def typed_id(index: Index, text: str) -> Id:
    """Digits stand for a number, unless the index has them as text."""
    return int(text) if re.fullmatch(r"-?[0-9]{1,18}", text) and text not in index else text


def _search_vectors(
    index: Index, file: Path, marked: dict[str, Any], options: dict[str, Any]
) -> list[Answer]:
    vectors = read_vectors(file)
    if any(marked.values()):
        results = [index.search(vector=row, **marked, **options) for row in vectors.values]
    else:
        results = index.search_many(vectors.values, **options)
    return list(map(Answer, vectors.ids or range(len(results)), results))


def _read_query(file: Path | None) -> dict[str, Any]:
    if file is not None and file.suffix.lower() in (".json", ".jsonl"):
        return {"pose": _read_skeleton(file)}
    return {"image": file}


def _read_skeleton(path: Path) -> Any:
    """Joints by name or in rows, as a user types them, or the first subject of what `slempose pose` wrote."""
    if path.suffix.lower() == ".json":
        content = read_json(path)
        joints = list(content.values()) if isinstance(content, dict) else content
        is_typed = isinstance(joints, list) and all(isinstance(each, list | None) for each in joints)
        if (
            is_typed
            and not any(isinstance(value, dict) for each in joints for value in each or ())
            and joints
        ):
            return content
    for poses in stream_poses(path):
        if len(poses):
            return poses.select(0)
    raise FormatError(f'{path} holds no pose: write it as {{"left_shoulder": [x, y], ...}}')
