"""Adding vectors: written batch by batch, and committed all at once."""

import functools
import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from slempose.cluster import Cluster, spread
from slempose.errors import InputError
from slempose.io.vectors import read_vectors, split_variable
from slempose.retrieval.rows import Rows, check_rows
from slempose.runtime import progress
from slempose.search.catalogue import Id, check_ids, from_sql, path_from_sql, to_sql
from slempose.search.records import Changes, Entry, Source
from slempose.search.writer import Writer

_BATCH_VALUES = 1 << 21
_MOST_BATCH_ROWS = 16384


def add_vectors(writer: Writer, vectors: Any, ids: Any, *, prune: bool, client: Cluster) -> Changes:
    is_file, name = isinstance(vectors, str | os.PathLike), "vectors"
    if is_file and ids is None:
        return _add_file(writer, Path(vectors), prune, client)
    if prune:
        raise InputError("prune forgets the rows that a vector file has lost, so it needs one, and no ids")
    if is_file:
        vectors, name = read_vectors(vectors).values, str(vectors)
    rows, first = check_rows(vectors, name, writer.encoder.input_width), writer.state.next_number
    _stage(writer, rows, range(first, first + len(rows)) if ids is None else ids, client)
    updated = writer.commit() if len(rows) else 0
    return Changes(added=len(rows) - updated, updated=updated)


def _add_file(writer: Writer, path: Path, prune: bool, client: Cluster) -> Changes:
    """As with a folder, an unchanged file is skipped, and rows that it has lost stay until pruned."""
    source, unchanged = _source_of(writer, path)
    if unchanged and not prune:
        writer.commit(restamped=[source])
        return Changes(unchanged=_count(writer, source))
    read = read_vectors(path)
    rows = check_rows(read.values, str(path), writer.encoder.input_width)
    _stage(writer, rows, read.ids or _row_ids(writer, source, len(rows)), client, source)
    updated = writer.count_superseded()
    gone = writer.commit(replaced=[source]) if prune else writer.commit(restamped=[source])
    missing = _count(writer, source) - len(rows)
    return Changes(added=len(rows) - updated, updated=updated, missing=missing, pruned=gone - updated)


def _source_of(writer: Writer, path: Path) -> tuple[Source, bool]:
    """And whether it is unchanged. A file elsewhere is the same one only if its name, size and time are."""
    status, place = split_variable(path)[0].stat(), str(path.resolve())
    stamp = status.st_size, status.st_mtime_ns
    query = "SELECT id, file, size, modified FROM sources WHERE root IS NULL AND file IS NOT NULL"
    known = [(from_sql(n), path_from_sql(file), tuple(s)) for n, file, *s in writer.database.execute(query)]
    same = [each for each in known if each[1] == place]
    same += [each for each in known if (Path(each[1]).name, each[2]) == (Path(place).name, stamp)]
    if same:
        return Source(same[0][0], None, place, *stamp), same[0][2] == stamp
    taken, name = {each[0] for each in known}, path.name
    for copy in itertools.count(2):
        if name not in taken:
            break
        name = f"{path.name} ({copy})"
    return Source(name, None, place, *stamp), False


def _row_ids(writer: Writer, source: Source, count: int) -> Sequence[Id]:
    """Row numbers for the first file that has them, where no other entry does; otherwise NAME#ROW."""
    select, name = functools.partial(writer.latest().select, writer.database), to_sql(source.id)
    others = "typeof(id) = 'integer' AND source IS NOT ?"
    numbered = select("1", "typeof(id) = 'integer' AND source = ?", name).fetchone()
    if not numbered and (_count(writer, source) or select("1", others, name).fetchone()):
        return [f"{source.id}#{row}" for row in range(count)]
    taken = {number for (number,) in select("id", f"{others} AND id BETWEEN 0 AND ?", name, count - 1)}
    return [f"{source.id}#{row}" if row in taken else row for row in range(count)] if taken else range(count)


def _count(writer: Writer, source: Source) -> int:
    return writer.latest().select(writer.database, "count(*)", "source = ?", to_sql(source.id)).fetchone()[0]


def _stage(writer: Writer, rows: Rows, ids: Any, client: Cluster, source: Source | None = None) -> None:
    ids = check_ids(ids, len(rows))
    if not len(rows):
        return
    encoder = writer.encoder.settled(rows)
    step = min(_MOST_BATCH_ROWS, max(256, _BATCH_VALUES // (rows.shape[1] + encoder.term_count)))
    starts = range(0, len(rows), step)
    encoded = spread(encoder.encode, (rows[first : first + step] for first in starts), client)
    for first, block in zip(starts, progress(encoded, "indexing", len(starts)), strict=True):
        writer.stage(block, [Entry(each, source and source.id) for each in ids[first : first + step]])
    writer.stage_encoder(encoder)
