"""The catalogue's records: entries, the sources that gave them, and the root folders of those."""

import os
import sqlite3
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

from slempose.search.files import IndexedFile, read_details
from slempose.search.records import Box, Id
from slempose.search.store.names import from_sql, path_from_sql, require_type, to_sql


class Entry(NamedTuple):
    id: Id
    source: Id | None = None
    frame: int | None = None
    time: float | None = None
    box: Box | None = None


def box_from_sql(corners: Sequence[Any]) -> Any:
    return None if None in corners else tuple(corners)


class Source(NamedTuple):
    """Something that gave any number of entries, which are replaced together. One row of `sources`."""

    id: Id
    root: int | None = None
    file: str | None = None
    """From the root. A vector file has no root, and its whole path here."""
    size: int | None = None
    modified: int | None = None
    digest: bytes | None = None
    step: int | None = 1
    """Between a video's indexed frames. None if the file must be described again."""
    named: bool = True
    """Whether the user chose the id, so that it does not follow the file's name."""
    changed: int | None = None
    """The file's `st_ctime_ns`, which gives away an edit that kept its size and time."""
    date: str | None = None
    width: int | None = None
    height: int | None = None

    @classmethod
    def from_sql(cls, row: Sequence[Any]) -> Self:
        name, root, file, *rest = row
        source = cls(from_sql(name), root, None if file is None else path_from_sql(file), *rest)
        require_type([source.step, source.changed, source.width, source.height], int | None)
        if root is not None:
            require_type([root, source.size, source.modified], int)
            require_type([source.file], str)
            require_type([source.digest], bytes)
        return source

    def to_sql(self) -> list[Any]:
        return [to_sql(value) if isinstance(value, str) else value for value in self]

    def stamped(self, status: os.stat_result) -> Self:
        """While these three stay the same, the file is not read again."""
        return self._replace(size=status.st_size, modified=status.st_mtime_ns, changed=status.st_ctime_ns)

    def with_details(self, path: Path) -> Self:
        date, width, height = read_details(path, self.modified or 0)
        return self._replace(date=date, width=width, height=height)

    def indexed_file(self, root: Path) -> IndexedFile:
        path = root / str(self.file)
        known: Any = self if self.date else self.with_details(path)
        try:
            date = datetime.fromisoformat(known.date)
        except (TypeError, ValueError) as error:
            raise sqlite3.DataError("it holds an impossible date") from error
        stamp = {"size": known.size, "modified": known.modified, "digest": known.digest}
        return IndexedFile(path=path, date=date, width=known.width, height=known.height, **stamp)

    def entry_id(self, suffix: str) -> Id:
        return f"{self.id}{suffix}" if suffix else self.id

    def suffix_of(self, entry: Id) -> str:
        """The frame and subject, as in "@250#0"."""
        return str(entry).removeprefix(str(self.id))


class Roots(dict[int, Path]):
    """Root folders by number. Each is looked up when first asked for, since there may be thousands."""

    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self._database, self._folder = database, folder

    def __missing__(self, root: int) -> Path:
        """Where it was, or else where it is if it has moved along with the index."""
        before, beside = self.possible_places(root)
        self[root] = beside if not os.path.isdir(before) and os.path.isdir(beside) else before  # noqa: PTH112
        return self[root]

    def possible_places(self, root: int) -> list[Path]:
        found = self._database.execute("SELECT path, from_index FROM roots WHERE root = ?", [root]).fetchall()
        if not found:
            raise sqlite3.DataError("a file's folder is not listed")
        return [Path(os.path.normpath(self._folder / path_from_sql(name))) for name in found[0]]

    def in_use(self) -> list[int]:
        query = "SELECT root FROM roots WHERE EXISTS (SELECT 1 FROM sources WHERE root = roots.root)"
        return [root for (root,) in self._database.execute(query).fetchall()]

    def record(self, path: Path, root: int | None = None) -> int:
        """Give a root its path, or make a new one."""
        names = to_sql(str(path)), to_sql(os.path.relpath(path, self._folder))
        number: Any = self._database.execute(
            "INSERT OR REPLACE INTO roots VALUES (?, ?, ?)", [root, *names]
        ).lastrowid
        self[number] = path
        return number
