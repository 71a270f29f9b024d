"""Changing an index so that a kill or a full disk at any moment leaves the last commit whole.

New rows go to the ends of the column files, and new arrays to files with new names. Readers look at
neither until one SQLite transaction, after a flush, replaces the state. The next writer tidies up.
"""

import errno
import re
import sqlite3
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from slempose.errors import FormatError, InputError, SlemposeWarning, describe
from slempose.retrieval.local import BLOCK_ROWS, FEATURES_COLUMN, POSTINGS_BYTES, invert
from slempose.search.records import Id
from slempose.search.store import catalogue
from slempose.search.store.catalogue import Manifest
from slempose.search.store.columns import POSTINGS_COLUMN, TYPES, Block, Column, flush_to_disk
from slempose.search.store.encoder import RowEncoder
from slempose.search.store.names import from_sql, to_sql
from slempose.search.store.snapshot import Snapshot
from slempose.search.store.sources import Entry, Source

LOCK = "writer.lock"
TEMPORARY = r"\.[0-9a-f]{32}\.tmp"
_VERSIONED = re.compile(rf"({'|'.join(TYPES)})\.\d+\.bin|encoder\.\d+\.model|{TEMPORARY}")
_COPY_BYTES = 16 << 20
_FEWEST_REMOVED_TO_COMPACT = 64
_NO_BOX = (None,) * 4


def check_wait(wait: object) -> float:
    if not isinstance(wait, Real) or not float(wait) >= 0:
        raise InputError(f"wait must be a number of seconds, not {wait!r}")
    return float(wait)


@contextmanager
def locked(folder: Path, wait: float) -> Iterator[None]:
    """The system releases the lock when its holder dies."""
    lock = filelock.FileLock(folder / LOCK)
    try:
        lock.acquire(timeout=wait)
    except filelock.Timeout:
        problem = f"another writer is changing this index, and did not finish within {wait:g} s"
        raise TimeoutError(errno.ETIMEDOUT, problem, str(folder)) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def writing(folder: Path, latest: Callable[[], Snapshot], wait: float) -> Iterator["Writer"]:
    """The one writer. What it has not committed when the block ends is discarded."""
    with catalogue.connect(folder) as database, locked(folder, wait):
        writer = Writer(folder, database, latest)
        try:
            yield writer
        except BaseException:
            with suppress(OSError, FormatError, sqlite3.Error):
                writer.tidy()
            raise
        try:
            if writer.state.removed >= max(_FEWEST_REMOVED_TO_COMPACT, writer.state.rows / 3):
                writer.compact()
        except (OSError, sqlite3.OperationalError) as error:
            message = f"the change is saved, but space was not reclaimed ({describe(error)})"
            warnings.warn(message, SlemposeWarning, stacklevel=2)
        finally:
            with suppress(OSError, sqlite3.OperationalError):
                writer.tidy()


class Writer:
    def __init__(self, folder: Path, database: sqlite3.Connection, latest: Callable[[], Snapshot]) -> None:
        self.folder, self.database, self.latest = folder, database, latest
        # Taking a snapshot refuses a damaged index, before tidying could make it worse.
        self.encoder = latest().encoder
        catalogue.upgrade(database, folder)
        self.tidy()

    def tidy(self) -> None:
        """Return to the committed state: drop staged rows and entries, and files that it does not name."""
        self.state = self._staged = state = Manifest.read(self.database, self.folder)
        sizes = {column.file_name: column.rows_for(state.rows) * column.row_bytes for column in state.columns}
        for path in self.folder.iterdir():
            if path.name in sizes and path.stat().st_size > sizes[path.name]:
                with path.open("r+b") as file:
                    file.truncate(sizes[path.name])
            elif _VERSIONED.fullmatch(path.name) and path.name not in (*sizes, state.encoder_file):
                path.unlink()
        self.database.execute("DELETE FROM entries WHERE key >= ?", [state.next_key])

    def stage_encoder(self, encoder: RowEncoder) -> None:
        if encoder is not self.encoder:
            self._staged = replace(self._staged, encoder_version=self._next_revision)
            encoder.save(self.folder / self._staged.encoder_file)
            self.encoder = encoder

    def stage_state(self, **fields: Any) -> None:
        """Change what the state remembers, such as `excluded`, with the next commit."""
        self._staged = replace(self._staged, **fields)

    @property
    def has_staged(self) -> bool:
        return self._staged != self.state

    def stage(self, block: Block, entries: Sequence[Entry]) -> None:
        """Write one row per entry, for the next commit."""
        staged = self._staged
        keys = range(staged.next_key, staged.next_key + len(entries))
        block = {"keys": np.arange(keys.start, keys.stop, dtype=np.int64)[:, None], **block}
        columns = staged.columns or (Column.like(name, self._next_revision, block[name]) for name in block)
        appended = tuple(
            each if each.name == POSTINGS_COLUMN else each.append(self.folder, [block[each.name]])
            for each in columns
        )
        values = (
            (key, to_sql(e.id), e.source and to_sql(e.source), e.frame, e.time, *(e.box or _NO_BOX))
            for key, e in zip(keys, entries, strict=True)
        )
        with catalogue.transaction(self.database, write=True):
            self.database.executemany("INSERT INTO entries VALUES (?, ?, ?, NULL, ?, ?, ?, ?, ?, ?)", values)
        highest = max((entry.id for entry in entries if isinstance(entry.id, int)), default=-1)
        self._staged = replace(
            staged,
            columns=appended,
            rows=staged.rows + len(entries),
            next_key=keys.stop,
            next_number=max(staged.next_number, highest + 1),
        )

    def stage_column(self, name: str, parts: Iterator[np.ndarray]) -> Column:
        """Write a whole column anew, for the next commit."""
        first = next(parts)
        column = Column.like(name, self._next_revision, first).append(self.folder, [first])
        outdated = (name, POSTINGS_COLUMN) if name == FEATURES_COLUMN else (name,)
        others = (each for each in self._staged.columns if each.name not in outdated)
        self._staged = replace(self._staged, columns=(*others, column.append(self.folder, parts)))
        return column

    def count_superseded(self) -> int:
        """The committed entries whose ids are also staged."""
        query = """SELECT count(*) FROM entries WHERE removed IS NULL AND +key < ?1
            AND id IN (SELECT id FROM entries WHERE key >= ?1)"""
        first = self.state.next_key
        return first and self.database.execute(query, [first]).fetchone()[0]

    def commit(
        self,
        *,
        replaced: Sequence[Source] = (),
        restamped: Sequence[Source] = (),
        renamed: Sequence[tuple[Source, Source]] = (),
        removed: Iterable[Id] = (),
    ) -> int:
        """Make what is staged visible, all at once; returns how many entries that removes.

        Staged entries take the place of those with their ids. The older entries of `replaced` sources go,
        those of `restamped` ones stay, and `removed` names entries or sources to forget. In each pair of
        `renamed`, the first source's entries pass to the second, and their ids follow.
        """
        run, first = self.database.execute, self.state.next_key
        mark = (
            f"UPDATE entries SET removed = {self._next_revision} WHERE removed IS NULL AND +key < {first} AND"
        )
        count = 0
        with self._committing():
            for former, source in renamed:
                self._rename(former, source)
            if first:
                staged = f"SELECT id FROM entries WHERE key >= {first}"
                count += run(f"{mark} source IN ({staged})").rowcount
                count += run(f"{mark} id IN ({staged})").rowcount
                run(f"DELETE FROM sources WHERE id IN ({staged})")
            for name in map(to_sql, [*removed, *(source.id for source in replaced)]):
                count += run(f"{mark} (id = ?1 OR source = ?1)", [name]).rowcount
                run("DELETE FROM sources WHERE id = ?", [name])
            for source in (*replaced, *restamped):
                self._record(source)
            self._staged = replace(self._staged, removed=self._staged.removed + count)
        return count

    def has(self, name: Id) -> bool:
        """Whether an entry or a source has this id."""
        query = """SELECT 1 FROM sources WHERE id = ?1
            UNION SELECT 1 FROM entries WHERE id = ?1 AND removed IS NULL"""
        return bool(self.database.execute(query, [to_sql(name)]).fetchall())

    def remove(self, names: Sequence[Id]) -> int:
        for name in names:
            if not self.has(name):
                raise InputError(f"{self.folder} has no entry {name!r}")
        return self.commit(removed=names)

    def compact(self) -> None:
        """Copy the live rows to new files. Readers keep the old ones mapped for as long as they need."""
        snapshot = self.latest()
        kept = np.flatnonzero(snapshot.live)
        for column in self.state.columns:
            if column.name == POSTINGS_COLUMN:
                continue
            rows = snapshot.columns[column.name]
            column.verify(self.folder, rows)  # The copy gets a new checksum, which would hide any damage.
            parts = np.array_split(kept, 1 + len(kept) * column.row_bytes // _COPY_BYTES)
            self.stage_column(column.name, (rows[part] for part in parts))
        self._staged = replace(self._staged, rows=len(kept), removed=0)
        with self._committing():
            self.database.execute("DELETE FROM entries WHERE removed IS NOT NULL")

    def _record(self, source: Source) -> None:
        self.database.execute(
            f"INSERT OR REPLACE INTO sources VALUES ({','.join('?' * len(source))})", source.to_sql()
        )

    def _rename(self, former: Source, source: Source) -> None:
        run, name = self.database.execute, to_sql(former.id)
        query = "SELECT key, id FROM entries WHERE source = ? AND removed IS NULL AND +key < ?"
        for key, entry in run(query, [name, self.state.next_key]).fetchall():
            names = source.entry_id(former.suffix_of(from_sql(entry))), source.id
            run("UPDATE entries SET id = ?, source = ? WHERE key = ?", [*map(to_sql, names), key])
        run("DELETE FROM sources WHERE id = ?", [name])
        self._record(source)

    def _stage_postings(self) -> None:
        """Extend the inverted file by the blocks of entries that have filled."""
        columns = {column.name: column for column in self._staged.columns}
        if FEATURES_COLUMN not in columns:
            return
        done = self.state.rows // BLOCK_ROWS if POSTINGS_COLUMN in columns else 0
        postings = columns.get(
            POSTINGS_COLUMN, Column(POSTINGS_COLUMN, self._next_revision, "|u1", POSTINGS_BYTES)
        )
        features = columns[FEATURES_COLUMN].map(self.folder, self._staged.rows)
        blocks = range(done, self._staged.rows // BLOCK_ROWS)
        inverted = (invert(features[block * BLOCK_ROWS : (block + 1) * BLOCK_ROWS]) for block in blocks)
        columns[POSTINGS_COLUMN] = postings.append(self.folder, inverted)
        self._staged = replace(self._staged, columns=tuple(columns.values()))

    @property
    def _next_revision(self) -> int:
        return self.state.revision + 1

    @contextmanager
    def _committing(self) -> Iterator[None]:
        if self.has_staged:
            self._stage_postings()
            for column in self._staged.columns:
                flush_to_disk(self.folder / column.file_name)
            flush_to_disk(self.folder)
        with catalogue.transaction(self.database, write=True):
            yield
            state = replace(self._staged, revision=self._next_revision)
            state.write(self.database)
        self.state = self._staged = state
