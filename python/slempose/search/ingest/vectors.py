"""Adding vectors: written batch by batch, and committed all at once."""

import functools
import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from slempose.cluster import Cluster, spread
from slempose.errors import InputError
from slempose.io.arrays import as_vectors
from slempose.io.vectors import read_vectors, split_variable
from slempose.retrieval.rows import Rows, check_rows
from slempose.runtime import progress
from slempose.search.files import digest_of, is_missing
from slempose.search.records import Changes, Id
from slempose.search.store.names import check_ids, to_sql
from slempose.search.store.sources import Entry, Source
from slempose.search.store.writer import Writer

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
    else:
        given = as_vectors(vectors)
        vectors, ids = given.values, given.ids if ids is None else ids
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
    ids = _given_ids(writer, source, read.ids) if read.ids else _row_ids(writer, source, len(rows))
    _stage(writer, rows, ids, client, source)
    updated = writer.count_superseded()
    gone = writer.commit(replaced=[source]) if prune else writer.commit(restamped=[source])
    missing = _count(writer, source) - len(rows)
    return Changes(added=len(rows) - updated, updated=updated, missing=missing, pruned=gone - updated)


def _source_of(writer: Writer, path: Path) -> tuple[Source, bool]:
    """And whether the index already has its rows. A file elsewhere is the same one only if its bytes are."""
    (file, variable), place = split_variable(path), str(path.resolve())

    def recorded(where: str, *values: object) -> list[Source]:
        return list(
            map(Source.from_sql, writer.database.execute(f"SELECT * FROM sources WHERE {where}", values))
        )

    known = next(iter(recorded("root IS NULL AND file = ?", to_sql(place))), None)
    found = (known or Source(path.name, None, place)).stamped(file.stat())
    if found == known:
        return found, True
    found = found._replace(digest=digest_of(file))
    if known:
        return found, known.digest == found.digest
    for other in recorded("size = ? AND +root IS NULL", found.size):
        other_file, other_variable = split_variable(str(other.file))
        if other_variable == variable and other.digest == found.digest:
            return (found._replace(id=other.id) if is_missing(other_file) else other), True
        # Format version 1 kept no digest, so a move shows only in the name and time.
        moved = (other.digest, other.modified, Path(str(other.file)).name) == (
            None,
            found.modified,
            path.name,
        )
        if moved and is_missing(other_file):
            return found._replace(id=other.id), False
    names = itertools.chain([path.name], (f"{path.name} ({copy})" for copy in itertools.count(2)))
    return found._replace(id=next(name for name in names if not recorded("id = ?", to_sql(name)))), False


def _given_ids(writer: Writer, source: Source, ids: list[str]) -> list[str]:
    """Ids that only count the rows, as a data frame's do, must not replace another file's rows."""
    if not any(ids == [str(start + row) for row in range(len(ids))] for start in (0, 1)):
        return ids
    select, name = functools.partial(writer.latest().select, writer.database), to_sql(source.id)
    is_taken = select("1", "id IN ('0', '1') AND source IS NOT ?", name).fetchone()
    has_own = select("1", "id = ?", to_sql(f"{source.id}#{ids[0]}")).fetchone()
    return [f"{source.id}#{each}" for each in ids] if is_taken or has_own else ids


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
