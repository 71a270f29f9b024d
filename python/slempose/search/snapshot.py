"""One committed state of an index, which no later write disturbs."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from slempose.errors import FormatError, InputError
from slempose.search import catalogue
from slempose.search.catalogue import Id, State, from_sql, path_from_sql, to_sql
from slempose.search.columns import Block
from slempose.search.encoder import Encoder
from slempose.search.records import Hit, box_from_sql

_KEYS_PER_QUERY = 500
_SELECT_HITS = """
SELECT key, entries.id, source IS NOT NULL AND sources.id IS NULL, root, file, frame, time, x1, y1, x2, y2
FROM entries LEFT JOIN sources ON sources.id = source WHERE key IN ({})
"""


@dataclass(frozen=True, eq=False)
class Snapshot:
    folder: Path
    state: State
    encoder: Encoder
    columns: Block
    live: NDArray[np.uint8]
    cache: dict[str, Any] = field(default_factory=dict)
    """For what is costly to derive from rows; later snapshots inherit it while rows keep their numbers."""

    @classmethod
    def take(cls, folder: Path, previous: Self | None = None) -> Self:
        """The latest state, reusing whatever of `previous` still holds."""
        # While this transaction lasts no writer can commit, so none deletes the files that it names.
        with catalogue.connect(folder) as database, catalogue.transaction(database):
            state = State.read(database, folder)
            if previous is not None and previous.state == state:
                return previous
            if previous is not None and previous.state.identity != state.identity:
                previous = None
            try:
                columns = {column.name: column.map(folder, state.rows) for column in state.columns}
                if previous is not None and previous.state.encoder_version == state.encoder_version:
                    encoder = previous.encoder
                else:
                    encoder, previous = Encoder.load(folder / state.encoder_file), None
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

    def select(self, database: sqlite3.Connection, what: str, where: str, *values: object) -> sqlite3.Cursor:
        """Entries that were live in this state, in the order of their rows."""
        live = "key < ? AND (removed IS NULL OR removed > ?)"
        query = f"SELECT {what} FROM entries WHERE {where} AND {live} ORDER BY key"
        return database.execute(query, [*values, self.state.next_key, self.state.revision])

    def hits(self, rows: NDArray[np.int64], scores: NDArray[np.float32]) -> tuple[list[list[Hit]], bool]:
        """A list per row of a ranking, and whether it is whole: a writer may since have forgotten some."""
        ranked = rows >= 0
        keys = np.full(rows.shape, -1)
        keys[ranked] = self.keys[rows[ranked]]
        wanted = np.unique(keys[ranked]).tolist()
        found: dict[int, dict[str, Any]] = {}
        with catalogue.connect(self.folder) as database, catalogue.transaction(database):
            now = State.read(database, self.folder)
            if now.identity != self.state.identity:
                raise InputError(f"{self.folder} was replaced by another index during a search")
            roots = catalogue.read_roots(database, self.folder)
            for first in range(0, len(wanted), _KEYS_PER_QUERY):
                some = wanted[first : first + _KEYS_PER_QUERY]
                selected = database.execute(_SELECT_HITS.format(",".join("?" * len(some))), some)
                for key, entry, forgotten, root, file, frame, time, *box in selected:
                    catalogue.require_type([frame, time, *box], int | float | None)
                    path = roots[root] / path_from_sql(file) if root in roots else None
                    if not forgotten:
                        place = {"path": path, "frame": frame, "time": time, "box": box_from_sql(box)}
                        found[key] = {"id": from_sql(entry), **place}
        whole = len(found) == len(wanted)
        if not whole and now.revision == self.state.revision:
            raise self.disagreement()
        return [
            [Hit(score=score, **found[key]) for key, score in zip(*row, strict=True) if key in found]
            for row in zip(keys.tolist(), scores.tolist(), strict=True)
        ], whole

    def verify(self) -> None:
        for column in self.state.columns:
            column.verify(self.folder, self.columns[column.name])
        with catalogue.connect(self.folder) as database, catalogue.transaction(database):
            (verdict,) = database.execute("PRAGMA integrity_check(1)").fetchone()
            if verdict != "ok":
                raise FormatError(f"{self.folder / catalogue.FILE_NAME} is damaged ({verdict})")
            if State.read(database, self.folder).numbering == self.state.numbering:
                listed = np.fromiter((key for (key,) in self.select(database, "key", "TRUE")), np.int64)
                if not np.array_equal(listed, self.keys[self.live > 0]):
                    raise self.disagreement()

    def disagreement(self) -> FormatError:
        return FormatError(f"{self.folder} is damaged: its entries and its rows disagree")


def _check_layout(folder: Path, state: State, encoder: Encoder) -> None:
    widths = {column.name: column.width for column in state.columns}
    expected = {"keys": 1, **encoder.column_widths()} if widths or state.rows else {}
    if widths != expected:
        raise FormatError(f"{folder} is damaged: {state.encoder_file} does not fit the stored vectors")
