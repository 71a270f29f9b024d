"""Selecting entries by folder and date, to filter a search or to browse."""

import os
import sqlite3
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError
from slempose.io.atomic import PathLike
from slempose.search.dates import Date, date_prefix
from slempose.search.files import read_details
from slempose.search.store import catalogue
from slempose.search.store.names import from_sql, path_from_sql
from slempose.search.store.snapshot import Snapshot
from slempose.search.store.sources import Roots

_NAME = "iif(root IS NULL, entries.id, file)"
_DATE_OF_ENTRY = "coalesce(date, iif(root IS NULL, NULL, read_date(root, file, modified)))"


class Listed(NamedTuple):
    key: int
    name: str
    """The file's path from its indexed folder, or else the entry's id."""
    date: str | None


@dataclass(frozen=True)
class Selection:
    """As a stage of a search, a filter."""

    within: str | None = None
    since: str | None = None
    """The start of a date as the catalogue spells it, such as "2019-05"; all that it covers is selected."""
    until: str | None = None

    @classmethod
    def of(cls, within: PathLike | None, since: Date | None, until: Date | None) -> Self:
        if not isinstance(within, str | os.PathLike | None):
            raise InputError(f"within must be a folder, not {within!r}")
        first, last = date_prefix(since, "since"), date_prefix(until, "until")
        if first and last and first[: len(last)] > last:
            raise InputError(f"since, {first}, is later than until, {last}")
        folder = None if within is None else Path(within).as_posix()
        return cls(None if folder == "." else folder, first, last)

    def __call__(self, snapshot: Snapshot) -> NDArray[np.bool_]:
        allowed = np.zeros(len(snapshot.live), bool)
        allowed[snapshot.rows_of(key for (key,) in self._select(snapshot, "key"))] = True
        return allowed

    def listed(self, snapshot: Snapshot) -> list[Listed]:
        found = self._select(snapshot, f"key, {_NAME}, {_DATE_OF_ENTRY}")
        return [Listed(key, str(from_sql(name)), day) for key, name, day in found]

    def folders(self, listed: list[Listed]) -> dict[str, int]:
        """Those directly inside `within`, each with the number of listed entries below it."""
        start = f"{self.within}/" if self.within else ""
        below = (
            each.name.removeprefix(start).partition("/") for each in listed if each.name.startswith(start)
        )
        counts = Counter(start + folder for folder, slash, _ in below if slash)
        return dict(sorted(counts.items()))

    def _select(self, snapshot: Snapshot, what: str) -> list[Any]:
        with catalogue.connect(snapshot.folder) as database, catalogue.transaction(database):
            if catalogue.Manifest.read(database, snapshot.folder).numbering != snapshot.state.numbering:
                # The entries that were replaced since are no longer listed. The search starts again.
                raise InputError(f"{snapshot.folder} was compacted during a search")
            roots = Roots(database, snapshot.folder)
            _define_read_date(database, roots, snapshot.cache.setdefault("dates", {}))
            where, values = self._in_folder(snapshot, database, roots)
            for bound, comparison in ((self.since, ">="), (self.until, "<=")):
                if bound:
                    where += f" AND substr({_DATE_OF_ENTRY}, 1, {len(bound)}) {comparison} ?"
                    values.append(bound)
            return snapshot.select(database, what, where, *values, with_sources=True).fetchall()

    def _in_folder(
        self, snapshot: Snapshot, database: sqlite3.Connection, roots: Roots
    ) -> tuple[str, list[Any]]:
        """`within` is the start of names or ids. If none has it, it is a path on the disk."""
        if self.within is None:
            return "TRUE", []
        # Keyboards and disks spell an accent in two ways.
        spellings = {self.within, *(unicodedata.normalize(form, self.within) for form in ("NFC", "NFD"))}
        starts = [os.fsencode(f"{each}/") for each in spellings]
        tests = [f"instr(CAST({name} AS BLOB), ?) = 1" for name in (_NAME, "entries.id") for _ in starts]
        where = f"({' OR '.join(tests)})"
        if snapshot.select(database, "1", where, *starts * 2, with_sources=True).fetchone():
            return where, starts * 2
        folders = {Path(os.path.abspath(self.within)), Path(os.path.realpath(self.within))}  # noqa: PTH100
        inside, tests, values = [], [], []
        for root in roots.in_use():
            for folder in folders:
                if roots[root].is_relative_to(folder):
                    inside.append(str(root))
                elif folder.is_relative_to(roots[root]):
                    tests.append(f"(root = {root} AND instr(CAST(file AS BLOB), ?) = 1)")
                    values.append(os.fsencode(f"{folder.relative_to(roots[root]).as_posix()}/"))
        return "({})".format(" OR ".join([f"root IN ({','.join(inside)})", *tests])), values


def _define_read_date(database: sqlite3.Connection, roots: Roots, known: dict[Any, str]) -> None:
    """For files that were indexed before dates were recorded."""

    def read_date(root: int, file: Any, modified: int) -> str:
        if (key := (root, file, modified)) not in known:
            known[key] = read_details(roots[root] / path_from_sql(file), modified)[0]
        return known[key]

    database.create_function("read_date", 3, read_date)
