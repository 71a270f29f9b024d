"""An index's SQLite file: its entries, the files they came from, and the state that a commit replaces.

An entry's *key* is never reused, and the `keys` column gives each row's key in ascending order.
Entries whose key is not below `Manifest.next_key` are staged, not committed. A removed entry stays, marked
with the revision that removed it, until its row is compacted away.
"""

import errno
import functools
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from slempose.errors import FormatError
from slempose.io.archive import Stored
from slempose.search.records import Id
from slempose.search.store import migration
from slempose.search.store.columns import Column
from slempose.search.store.names import from_sql, to_sql

FILE_NAME = "index.sqlite"
FORMAT_VERSION = 2
_BUSY_SECONDS = 120

# Columns without a type keep integers and text apart.
_ENTRIES = """
CREATE TABLE state (json TEXT NOT NULL);
CREATE TABLE roots (root INTEGER PRIMARY KEY, path NOT NULL, from_index NOT NULL);
CREATE TABLE entries (
    key INTEGER PRIMARY KEY, id NOT NULL, source, removed INTEGER,
    frame INTEGER, time REAL, x1 REAL, y1 REAL, x2 REAL, y2 REAL
);
CREATE INDEX entries_by_id ON entries (id);
CREATE INDEX entries_by_source ON entries (source) WHERE source IS NOT NULL;
CREATE INDEX entries_by_removal ON entries (removed) WHERE removed IS NOT NULL;
"""
_FILES = """
CREATE TABLE sources (
    id PRIMARY KEY, root INTEGER, file, size INTEGER, modified INTEGER, digest BLOB, step INTEGER,
    named INTEGER, changed INTEGER, date TEXT, width INTEGER, height INTEGER
) WITHOUT ROWID;
CREATE INDEX sources_by_place ON sources (root, file);
CREATE INDEX sources_by_content ON sources (size, digest);
CREATE INDEX roots_by_path ON roots (path);
"""

_SYSTEM_ERRORS = {
    sqlite3.SQLITE_FULL: errno.ENOSPC,
    sqlite3.SQLITE_IOERR: errno.EIO,
    sqlite3.SQLITE_READONLY: errno.EACCES,
    sqlite3.SQLITE_CANTOPEN: errno.EACCES,
    sqlite3.SQLITE_BUSY: errno.ETIMEDOUT,
}


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """Everything that says which bytes are the index."""

    identity: str
    """Tells an index from another that was later made at the same path."""
    revision: int = 0
    encoder_version: int = 0
    columns: tuple[Column, ...] = ()
    rows: int = 0
    removed: int = 0
    next_key: int = 0
    next_number: int = 0
    """Above every integer that was ever an id."""
    excluded: tuple[str, ...] = ()
    """Patterns of the files to leave out of every folder."""
    place: str | None = None
    """Where the index was when its root folders were recorded."""

    @property
    def encoder_file(self) -> str:
        return f"encoder.{self.encoder_version}.model"

    @property
    def numbering(self) -> tuple[str, int | None]:
        """Between states with the same numbering, a row is the same entry."""
        return self.identity, next((c.version for c in self.columns if c.name == "keys"), None)

    def continues(self, earlier: "Manifest") -> bool:
        """Whether rows have only been added or marked as removed since."""
        return self.numbering == earlier.numbering and self.revision > earlier.revision

    @classmethod
    def read(cls, database: sqlite3.Connection, folder: Path) -> Self:
        try:
            state = dict(json.loads(database.execute("SELECT json FROM state").fetchone()[0]))
        except (TypeError, ValueError, RecursionError) as error:
            raise FormatError(f"{folder / FILE_NAME} is damaged: its state cannot be read") from error
        stored = Stored(state, str(folder / FILE_NAME))
        if (version := stored.value("version", int)) > FORMAT_VERSION:
            raise FormatError(f"{folder} has format version {version}: upgrade slempose to read it")
        names = ("revision", "encoder_version", "rows", "removed", "next_key", "next_number")
        numbers = {name: stored.value(name, int) for name in names}
        stored.check(all(0 <= number <= 2**63 for number in numbers.values()), "a count is impossible")
        columns = tuple(map(Column.from_state, stored.sections("columns")))
        excluded = tuple(stored.values("excluded", str)) if "excluded" in stored else ()
        place = stored.value("place", str) if "place" in stored else None
        return cls(
            identity=stored.value("identity", str), columns=columns, excluded=excluded, place=place, **numbers
        )

    def write(self, database: sqlite3.Connection) -> None:
        text = json.dumps({"version": FORMAT_VERSION, **asdict(self)})
        database.execute("INSERT OR REPLACE INTO state (rowid, json) VALUES (1, ?)", [text])


def empty_catalogue(state: Manifest) -> bytes:
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        database.executescript(_ENTRIES + _FILES)
        state.write(database)
        return database.serialize()


@contextmanager
def connect(folder: Path) -> Iterator[sqlite3.Connection]:
    """A connection for one operation, so that none is ever shared between threads or across a fork.

    SQLite's rollback journal is used, not its write-ahead log, which fails on network and read-only disks.
    """
    path = folder / FILE_NAME
    if not path.exists():
        if not folder.exists():
            raise FileNotFoundError(errno.ENOENT, "no such index", str(folder))
        raise FormatError(f"{folder} is not a slempose index: it has no {FILE_NAME}")
    try:
        address = f"{path.as_uri()}?mode=rw"
        with closing(
            sqlite3.connect(address, timeout=_BUSY_SECONDS, isolation_level=None, uri=True)
        ) as database:
            database.executescript("PRAGMA trusted_schema = OFF; PRAGMA synchronous = EXTRA")
            if _is_version_1(database):
                migration.present_as_version_2(database)
            yield database
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if number := _SYSTEM_ERRORS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF):
            raise OSError(number, str(error), str(path)) from error
        raise FormatError(f"{path} is damaged ({error})") from error


def upgrade(database: sqlite3.Connection, folder: Path) -> None:
    """For the one writer, which may have waited while another did this."""
    database.execute("DROP VIEW IF EXISTS temp.sources")
    if _is_version_1(database):
        with transaction(database, write=True):
            migration.upgrade(database, _statements(_FILES))
            Manifest.read(database, folder).write(database)


def _is_version_1(database: sqlite3.Connection) -> bool:
    """Any other definition is refused: a view or a trigger would run statements that are not ours."""
    query = "SELECT sql FROM sqlite_master WHERE NOT (type = 'table' AND name GLOB 'sqlite_stat[1-4]')"
    found = {"".join(str(sql).split()) for (sql,) in database.execute(query)}
    if found not in (_definitions(_FILES), _definitions(migration.VERSION_1_FILES)):
        raise sqlite3.DatabaseError("or it is from a later slempose: its tables are not ours")
    return found != _definitions(_FILES)


@functools.cache
def _definitions(files: str) -> set[str]:
    return {"".join(statement.split()) for statement in _statements(_ENTRIES + files)}


def _statements(script: str) -> list[str]:
    return [statement for statement in script.split(";") if statement.strip()]


@contextmanager
def transaction(database: sqlite3.Connection, *, write: bool = False) -> Iterator[None]:
    database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    with database:
        yield


def live_ids(folder: Path, only: Id | None = None) -> list[Id]:
    """In the order of adding."""
    where, values = ("TRUE", []) if only is None else ("id = ?", [to_sql(only)])
    query = f"SELECT id FROM entries WHERE {where} AND key < ? AND removed IS NULL ORDER BY key"
    with connect(folder) as database, transaction(database):
        staged = Manifest.read(database, folder).next_key
        return [from_sql(name) for (name,) in database.execute(query, [*values, staged])]
