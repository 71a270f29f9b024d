"""An index's SQLite file: its entries, the files they came from, and the state that a commit replaces.

An entry's *key* is never reused, and the `keys` column gives each row's key in ascending order.
Entries whose key is not below `State.next_key` are staged, not committed. A removed entry stays, marked
with the revision that removed it, until its row is compacted away.
"""

import errno
import functools
import json
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, Self

from slempose.errors import FormatError, InputError
from slempose.io.archive import Stored
from slempose.search.columns import Column

Id = str | int
SqlName = str | int | bytes

FILE_NAME = "index.sqlite"
FORMAT_VERSION = 1
_BUSY_SECONDS = 120
_SURROGATE = re.compile(r"[\ud800-\udfff]")

# Columns without a type keep integers and text apart.
_SCHEMA = """
CREATE TABLE state (json TEXT NOT NULL);
CREATE TABLE roots (root INTEGER PRIMARY KEY, path NOT NULL, from_index NOT NULL);
CREATE TABLE sources (
    id PRIMARY KEY, root INTEGER, file, size INTEGER, modified INTEGER, digest BLOB, step INTEGER
) WITHOUT ROWID;
CREATE INDEX sources_by_stamp ON sources (size, modified);
CREATE TABLE entries (
    key INTEGER PRIMARY KEY, id NOT NULL, source, removed INTEGER,
    frame INTEGER, time REAL, x1 REAL, y1 REAL, x2 REAL, y2 REAL
);
CREATE INDEX entries_by_id ON entries (id);
CREATE INDEX entries_by_source ON entries (source) WHERE source IS NOT NULL;
CREATE INDEX entries_by_removal ON entries (removed) WHERE removed IS NOT NULL;
"""

_SYSTEM_ERRORS = {
    sqlite3.SQLITE_FULL: errno.ENOSPC,
    sqlite3.SQLITE_IOERR: errno.EIO,
    sqlite3.SQLITE_READONLY: errno.EACCES,
    sqlite3.SQLITE_CANTOPEN: errno.EACCES,
    sqlite3.SQLITE_BUSY: errno.ETIMEDOUT,
}


@dataclass(frozen=True, kw_only=True)
class State:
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

    @property
    def encoder_file(self) -> str:
        return f"encoder.{self.encoder_version}.model"

    @property
    def numbering(self) -> tuple[str, int | None]:
        """Between states with the same numbering, a row is the same entry."""
        return self.identity, next((c.version for c in self.columns if c.name == "keys"), None)

    def continues(self, earlier: "State") -> bool:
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
        return cls(identity=stored.value("identity", str), columns=columns, **numbers)

    def write(self, database: sqlite3.Connection) -> None:
        text = json.dumps({"version": FORMAT_VERSION, **asdict(self)})
        database.execute("INSERT OR REPLACE INTO state (rowid, json) VALUES (1, ?)", [text])


def empty_catalogue(state: State) -> bytes:
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        database.executescript(_SCHEMA)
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
        with closing(sqlite3.connect(address, _BUSY_SECONDS, isolation_level=None, uri=True)) as database:
            database.executescript("PRAGMA trusted_schema = OFF; PRAGMA synchronous = EXTRA")
            # A view or a trigger would run statements that are not ours.
            if _definitions(database) != _own_definitions():
                raise FormatError(f"{path} is damaged or from a later slempose: its tables are not ours")
            yield database
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if number := _SYSTEM_ERRORS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF):
            raise OSError(number, str(error), str(path)) from error
        raise FormatError(f"{path} is damaged ({error})") from error


def _definitions(database: sqlite3.Connection) -> set[str]:
    return {"".join(str(sql).split()) for (sql,) in database.execute("SELECT sql FROM sqlite_master")}


@functools.cache
def _own_definitions() -> set[str]:
    return {"".join(statement.split()) for statement in _SCHEMA.split(";") if statement.strip()}


@contextmanager
def transaction(database: sqlite3.Connection, *, write: bool = False) -> Iterator[None]:
    database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    with database:
        yield


def check_id(value: object) -> Id:
    if isinstance(value, str):
        to_sql(value)
        return str(value)
    if isinstance(value, Path):
        return value.as_posix()
    if isinstance(value, Integral) and not isinstance(value, bool) and abs(int(value)) < 2**63:
        return int(value)
    raise InputError(f"an id must be a string or a 64-bit integer, not {value!r}")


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


def to_sql(name: Id) -> SqlName:
    """A file's name need not be UTF-8, but SQLite's text must: such a name is stored as its bytes."""
    if not isinstance(name, str) or name.isascii() or not _SURROGATE.search(name):
        return name
    try:
        return os.fsencode(name)
    except UnicodeEncodeError:
        raise InputError(f"{name!r} is not valid text") from None


def from_sql(name: SqlName) -> Id:
    require_type([name], SqlName)
    return os.fsdecode(name) if isinstance(name, bytes) else name


def path_from_sql(name: SqlName) -> str:
    if "\0" in (text := str(from_sql(name))):
        raise sqlite3.DataError("it holds an impossible path")
    return text


def require_type(values: Iterable[object], kind: Any) -> None:
    """SQLite returns whatever a damaged file holds. `connect` names the file in this error."""
    if not all(isinstance(value, kind) for value in values):
        raise sqlite3.DataError("it holds a value of the wrong type")


def live_ids(folder: Path, only: Id | None = None) -> list[Id]:
    """In the order of adding."""
    where, values = ("TRUE", []) if only is None else ("id = ?", [to_sql(only)])
    query = f"SELECT id FROM entries WHERE {where} AND key < ? AND removed IS NULL ORDER BY key"
    with connect(folder) as database, transaction(database):
        staged = State.read(database, folder).next_key
        return [from_sql(name) for (name,) in database.execute(query, [*values, staged])]


def read_roots(database: sqlite3.Connection, folder: Path) -> dict[int, Path]:
    """Each root folder: where it was, or else where it is if it has moved along with the index."""
    roots = {}
    for root, *names in database.execute("SELECT root, path, from_index FROM roots"):
        before, beside = (Path(os.path.normpath(folder / path_from_sql(name))) for name in names)
        roots[root] = beside if not os.path.isdir(before) and os.path.isdir(beside) else before  # noqa: PTH112
    return roots
