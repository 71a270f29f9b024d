"""Adding vectors: written batch by batch, and committed all at once."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from slempose.cluster import Cluster, spread
from slempose.errors import InputError
from slempose.io.vectors import read_vectors, split_variable
from slempose.retrieval.index.catalogue import Id, check_id, from_sql, path_from_sql, to_sql
from slempose.retrieval.index.records import Changes, Entry, Source
from slempose.retrieval.index.writer import Writer
from slempose.retrieval.rows import Rows, check_rows
from slempose.runtime import progress

_BATCH_VALUES = 1 << 21
_MOST_BATCH_ROWS = 16384


def check_ids(ids: Any, count: int | None = None) -> Sequence[Id]:
    """Distinct ids, one for each of `count` things. A lone id stands for a list of one."""
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        ids = [ids]
    if isinstance(ids, range):
        for end in (*ids[:1], *ids[-1:]):
            check_id(end)
    checked = ids if isinstance(ids, range) else [check_id(each) for each in ids]
    if count is not None and len(checked) != count:
        raise InputError(f"there are {len(checked)} ids for {count} entries")
    if count is not None and not isinstance(ids, range):
        seen: set[Id] = set()
        for each in checked:
            if each in seen:
                raise InputError(f"the id {each!r} is given twice")
            seen.add(each)
    return checked


def add_vectors(writer: Writer, vectors: Any, ids: Any, client: Cluster) -> Changes:
    if isinstance(vectors, str | os.PathLike):
        return _add_file(writer, Path(vectors), ids, client)
    rows = check_rows(vectors, "vectors", writer.encoder.input_width)
    first = writer.state.next_number
    return _add(
        writer, rows, check_ids(range(first, first + len(rows)) if ids is None else ids, len(rows)), client
    )


def _add_file(writer: Writer, path: Path, ids: Any, client: Cluster) -> Changes:
    """A file is a source: unchanged, it is skipped, and changed, it replaces all that it gave before."""
    source = _source_of(writer, path)
    name, run = to_sql(source.id), writer.database.execute
    stamp = run("SELECT size, modified FROM sources WHERE id = ?", [name]).fetchall()
    if ids is None and stamp == [(source.size, source.modified)]:
        (count,) = writer.latest().select(writer.database, "count(*)", "source = ?", name).fetchone()
        run("UPDATE sources SET file = ?2 WHERE id = ?1 AND file IS NOT ?2", [name, to_sql(str(source.file))])
        return Changes(unchanged=count)
    read = read_vectors(path)
    rows = check_rows(read.values, str(path), writer.encoder.input_width)
    if ids is None and (ids := read.ids) is None:
        numbered = "typeof(id) = 'integer' AND source IS NOT ?"
        taken = writer.latest().select(writer.database, "1", numbered, name).fetchone()
        ids = [f"{source.id}#{row}" for row in range(len(rows))] if taken else range(len(rows))
    return _add(writer, rows, check_ids(ids, len(rows)), client, source)


def _source_of(writer: Writer, path: Path) -> Source:
    """Known by its name, so that it can move, unless that belongs to a file that is still elsewhere."""
    status, whole = split_variable(path)[0].stat(), str(path.resolve())
    query = "SELECT id, file FROM sources WHERE id IN (?, ?)"
    rows = writer.database.execute(query, [to_sql(path.name), to_sql(whole)])
    places = {from_sql(name): path_from_sql(file) for name, file in rows}
    other = places.get(path.name, whole)
    shared = whole in places or (other != whole and split_variable(other)[0].exists())
    return Source(whole if shared else path.name, None, whole, status.st_size, status.st_mtime_ns)


def _add(
    writer: Writer, rows: Rows, ids: Sequence[Id], client: Cluster, source: Source | None = None
) -> Changes:
    if not len(rows):
        return Changes()
    encoder = writer.encoder.settled(rows)
    step = min(_MOST_BATCH_ROWS, max(256, _BATCH_VALUES // (rows.shape[1] + encoder.term_count)))
    starts = range(0, len(rows), step)
    encoded = spread(encoder.encode, (rows[first : first + step] for first in starts), client)
    for first, block in zip(starts, progress(encoded, "indexing", len(starts)), strict=True):
        writer.stage(block, [Entry(each, source and source.id) for each in ids[first : first + step]])
    writer.stage_encoder(encoder)
    gone = writer.commit(replaced=[source] if source else [])
    updated = min(gone, len(rows))
    return Changes(added=len(rows) - updated, updated=updated, pruned=gone - updated)
