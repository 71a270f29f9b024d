"""Telling what an index holds, without a query."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from slempose.errors import InputError
from slempose.retrieval.rows import check_whole
from slempose.search.query import Candidates
from slempose.search.records import Hit, Id, Info, Page
from slempose.search.request import settled_hits, unscored
from slempose.search.selection import Listed, Selection
from slempose.search.store import catalogue
from slempose.search.store.names import from_sql, path_from_sql
from slempose.search.store.snapshot import Snapshot
from slempose.search.store.sources import Roots


def entry_of(latest: Callable[[], Snapshot], entry: Id) -> Hit:
    def find(snapshot: Snapshot) -> list[Candidates]:
        return [unscored([] if (row := snapshot.row_of(entry)) is None else [row])]

    if not (hits := settled_hits(latest, find)[0]):
        raise KeyError(entry)
    return hits[0]


def browse(latest: Callable[[], Snapshot], selection: Selection, order: str, start: int, count: int) -> Page:
    if order not in ("name", "newest", "oldest"):
        raise InputError(f"order must be 'name', 'newest' or 'oldest', not {order!r}")
    page = slice(check_whole(start, "start", 0), start + check_whole(count, "count", 0))
    listed: list[Listed] = []

    def find(snapshot: Snapshot) -> list[Candidates]:
        listed[:] = sorted(selection.listed(snapshot), key=lambda each: each.name.casefold())
        if order != "name":
            listed.sort(key=lambda each: each.date or "", reverse=order == "newest")
        return [unscored(snapshot.rows_of(each.key for each in listed[page]))]

    entries = settled_hits(latest, find)[0]
    months = dict(sorted(Counter(each.date[:7] for each in listed if each.date).items()))
    return Page(entries=entries, total=len(listed), folders=selection.folders(listed), months=months)


def indexed_files(snapshot: Snapshot) -> Iterator[tuple[Id, Path]]:
    """Each picture, video and vector file, after the id that stands for all its entries."""
    with catalogue.connect(snapshot.folder) as database, catalogue.transaction(database):
        roots = Roots(database, snapshot.folder)
        found = database.execute("SELECT id, root, file FROM sources WHERE file IS NOT NULL")
        files = [
            (from_sql(name), Path("" if root is None else roots[root], path_from_sql(file)))
            for name, root, file in found
        ]
    yield from files


def describe_index(snapshot: Snapshot) -> Info:
    with catalogue.connect(snapshot.folder) as database, catalogue.transaction(database):
        (files,) = database.execute("SELECT count(*) FROM sources WHERE file IS NOT NULL").fetchone()
        roots = Roots(database, snapshot.folder)
        folders = sorted(roots[root] for root in roots.in_use())
    size, encoder = 0, snapshot.encoder
    for file in snapshot.folder.iterdir():
        with suppress(FileNotFoundError):  # A writer is tidying.
            size += file.stat().st_size
    return Info(
        entries=len(snapshot),
        files=files,
        folders=folders,
        excluded=list(snapshot.state.excluded),
        descriptor=encoder.describer.name if encoder.describer else None,
        slem=str(encoder.slem.kernel) if encoder.slem else None,
        dimensions=encoder.dimensions or encoder.input_width,
        precision=encoder.precision,
        local_features=encoder.local is not None,
        shortlist=encoder.quantiser is not None,
        size=size,
    )
