"""One committed state of an index, which no later write disturbs."""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import FormatError, InputError
from slempose.search.records import Hit, Id
from slempose.search.store import catalogue
from slempose.search.store.catalogue import Manifest
from slempose.search.store.columns import Block
from slempose.search.store.encoder import RowEncoder
from slempose.search.store.names import from_sql, require_type, to_sql
from slempose.search.store.sources import Roots, Source, box_from_sql

_KEYS_PER_QUERY = 500
_WITH_SOURCES = "entries LEFT JOIN sources ON sources.id = source"
_SELECT_PLACES = f"""
SELECT key, entries.id, frame, time, x1, y1, x2, y2, sources.* FROM {_WITH_SOURCES}
WHERE key IN ({{}}) AND (source IS NULL OR sources.id IS NOT NULL)
"""


@dataclass(frozen=True, eq=False)
class Snapshot:
    folder: Path
    state: Manifest
    encoder: RowEncoder
    columns: Block
    live: NDArray[np.uint8]
    cache: dict[str, Any] = field(default_factory=dict)
    """For what is costly to derive from rows; later snapshots inherit it while rows keep their numbers."""

    @classmethod
    def take(cls, folder: Path, previous: Self | None = None) -> Self:
        """The latest state, reusing whatever of `previous` still holds."""
        # While this transaction lasts no writer can commit, so none deletes the files that it names.
        with catalogue.connect(folder) as database, catalogue.transaction(database):
            state = Manifest.read(database, folder)
            if previous is not None and previous.state == state:
                return previous
            if previous is not None and previous.state.identity != state.identity:
                previous = None
            try:
                columns = {column.name: column.map(folder, state.rows) for column in state.columns}
                if previous is not None and previous.state.encoder_version == state.encoder_version:
                    encoder = previous.encoder
                else:
                    encoder, previous = RowEncoder.load(folder / state.encoder_file), None
            except FileNotFoundError as error:
                raise FormatError(f"{folder} is damaged: {Path(error.filename).name} is missing") from error
            _check_layout(folder, state, encoder)
            live, since, cache = np.ones(state.rows, np.uint8), -1, {}
            if previous is not None and state.continues(previous.state):
                live[: len(previous.live)] = previous.live
                since, cache = previous.state.revision, previous.cache
            snapshot = cls(folder, state, encoder, columns, live, cache)
            removed = database.execute("SELECT key FROM entries WHERE removed > ?", [since])
            live[snapshot.rows_of(key for (key,) in removed)] = 0
            if len(snapshot) != np.count_nonzero(live):
                raise snapshot.disagreement()
        return snapshot

    def __len__(self) -> int:
        return max(0, self.state.rows - self.state.removed)

    @property
    def keys(self) -> NDArray[np.int64]:
        return self.columns["keys"][:, 0] if self.columns else np.empty(0, np.int64)

    def rows_of(self, keys: Iterable[int]) -> NDArray[np.intp]:
        wanted = np.fromiter(keys, np.int64)
        rows = np.searchsorted(self.keys, wanted)
        if (rows == len(self.keys)).any() or (self.keys[rows] != wanted).any():
            raise self.disagreement()
        return rows

    def row_of(self, entry: Id) -> int | None:
        with catalogue.connect(self.folder) as database:
            found = self.select(database, "key", "id = ?", to_sql(entry)).fetchone()
        return None if found is None else int(self.rows_of(found)[0])

    def select(
        self, database: sqlite3.Connection, what: str, where: str, *values: object, with_sources: bool = False
    ) -> sqlite3.Cursor:
        """Entries that were live in this state, in the order of their rows."""
        live = "key < ? AND (removed IS NULL OR removed > ?)"
        tables = _WITH_SOURCES if with_sources else "entries"
        query = f"SELECT {what} FROM {tables} WHERE {where} AND {live} ORDER BY key"
        return database.execute(query, [*values, self.state.next_key, self.state.revision])

    def entries(self, rows: ArrayLike) -> dict[int, Hit]:
        """By row, as hits with the score 1. A writer may since have forgotten some, which are left out."""
        wanted, found = np.unique(np.asarray(rows, np.int64)), {}
        row_of_key = dict(zip(self.keys[wanted].tolist(), wanted.tolist(), strict=True))
        with catalogue.connect(self.folder) as database, catalogue.transaction(database):
            now = Manifest.read(database, self.folder)
            if now.identity != self.state.identity:
                raise InputError(f"{self.folder} was replaced by another index during a search")
            roots, keys = Roots(database, self.folder), list(row_of_key)
            for first in range(0, len(keys), _KEYS_PER_QUERY):
                some = keys[first : first + _KEYS_PER_QUERY]
                for key, *record in database.execute(_SELECT_PLACES.format(",".join("?" * len(some))), some):
                    found[row_of_key[key]] = _entry(record, roots)
        if len(found) < len(wanted) and now.revision == self.state.revision:
            raise self.disagreement()
        return found

    def verify(self) -> None:
        for column in self.state.columns:
            column.verify(self.folder, self.columns[column.name])
        with catalogue.connect(self.folder) as database, catalogue.transaction(database):
            (verdict,) = database.execute("PRAGMA integrity_check(1)").fetchone()
            if verdict != "ok":
                raise FormatError(f"{self.folder / catalogue.FILE_NAME} is damaged ({verdict})")
            if Manifest.read(database, self.folder).numbering == self.state.numbering:
                listed = np.fromiter((key for (key,) in self.select(database, "key", "TRUE")), np.int64)
                if not np.array_equal(listed, self.keys[self.live > 0]):
                    raise self.disagreement()

    def disagreement(self) -> FormatError:
        return FormatError(f"{self.folder} is damaged: its entries and its rows disagree")


def _entry(record: Sequence[Any], roots: Roots) -> Hit:
    name, frame, time, *box = record[:7]
    require_type([frame, time, *box], int | float | None)
    root = record[8]
    file = None if root is None else Source.from_sql(record[7:]).indexed_file(roots[root])
    place = {"frame": frame, "time": time, "box": box_from_sql(box)}
    return Hit(id=from_sql(name), score=1.0, path=file.path if file else None, file=file, **place)


def _check_layout(folder: Path, state: Manifest, encoder: RowEncoder) -> None:
    widths = {column.name: column.width for column in state.columns}
    expected = {"keys": 1, **encoder.column_widths()} if widths or state.rows else {}
    if widths != expected:
        raise FormatError(f"{folder} is damaged: {state.encoder_file} does not fit the stored vectors")
