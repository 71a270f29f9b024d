"""What every reader of a retrieval data set gives."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError
from slempose.io.images import ImageLike
from slempose.retrieval.descriptors import Region
from slempose.retrieval.rows import Rows, check_rows, spread_rows

Indices = NDArray[np.intp]

# -1 or a missing value, however NumPy, pandas or R wrote it.
_NO_GROUP = re.compile(r"-1(\.0*)?(e\+0+)?|nan|NaN|NA|<NA>|\"\"|")


@dataclass(frozen=True, kw_only=True, eq=False)
class RetrievalDataset:
    """Queries, a database, and which of its rows each query should find."""

    name: str
    database: Sequence[ImageLike] | Rows
    """Pictures, or their vectors."""
    queries: Sequence[ImageLike | Region] | Rows
    positives: Sequence[Indices]
    """For each query, its matches among the database's rows. At least one is not also ignored."""
    ignored: Sequence[Indices]
    """For each query, the rows that are taken out of its ranking."""
    query_rows: Indices | None = None
    """If the queries are rows of the database, which."""

    def __post_init__(self) -> None:
        if not len(self.queries):
            raise InputError(f"{self.name} has no query with a match: a group needs at least two members")
        if not len(self.queries) == len(self.positives) == len(self.ignored):
            raise InputError(f"{self.name} needs a list of positives and one of ignored rows for each query")
        if self.has_vectors != isinstance(self.queries, np.ndarray):
            raise InputError(f"{self.name}'s database and queries must both be arrays, or both be pictures")

    @property
    def has_vectors(self) -> bool:
        return isinstance(self.database, np.ndarray)

    def vectors(self, dimensions: int | None = None) -> tuple[Rows, Rows]:
        """The queries and the database, checked."""
        database = check_rows(np.asarray(self.database), self.name, dimensions)
        return check_rows(np.asarray(self.queries), f"{self.name}'s queries", database.shape[1]), database

    def thinned(self, queries: int = 500, rows: int = 6000) -> "RetrievalDataset":
        """Evenly spaced queries and rows, and also each query's own row and a few of its matches."""
        if len(self.queries) <= queries and len(self.database) <= rows:
            return self
        asked = spread_rows(len(self.queries), queries)
        own = [] if self.query_rows is None else [self.query_rows[asked]]
        matches = [np.setdiff1d(self.positives[query], self.ignored[query])[:3] for query in asked]
        kept = np.unique(np.concatenate([spread_rows(len(self.database), rows), *own, *matches]))
        positives, ignored = (
            [np.searchsorted(kept, np.intersect1d(lists[query], kept)) for query in asked]
            for lists in (self.positives, self.ignored)
        )
        return RetrievalDataset(
            name=self.name,
            database=_take(self.database, kept),
            queries=_take(self.queries, asked),
            positives=positives,
            ignored=ignored,
            query_rows=np.searchsorted(kept, own[0]) if own else None,
        )

    def with_vectors(self, database: Rows, queries: Rows | None = None) -> "RetrievalDataset":
        """The same labels on the pictures' vectors. Queries from the database need not be given."""
        return replace(
            self, database=database, queries=database[self.query_rows] if queries is None else queries
        )


def _take(items: Any, rows: Indices) -> Any:
    return items[rows] if isinstance(items, np.ndarray) else [items[row] for row in rows]


def from_groups(
    name: str,
    items: Sequence[Path] | Rows,
    groups: Sequence[Hashable | None],
    queries: Iterable[int] | None = None,
) -> RetrievalDataset:
    """Items match the rest of their group; -1 and NaN are none. By default, all with a match are queries."""
    if len(groups) != len(items):
        raise InputError(f"{name} has {len(items)} rows, but there are {len(groups)} group labels")
    members = defaultdict(list)
    for row, group in enumerate(groups):
        if group is not None and not _NO_GROUP.fullmatch(str(group).strip()):
            members[group].append(row)
    matches = {group: np.array(rows) for group, rows in members.items() if len(rows) > 1}
    candidates = range(len(items)) if queries is None else queries
    rows = np.array([row for row in candidates if groups[row] in matches], np.intp)
    return RetrievalDataset(
        name=name,
        database=items,
        queries=items[rows] if isinstance(items, np.ndarray) else [Region(items[row]) for row in rows],
        # A query is ignored in its own ranking, so a group's queries can share one list that includes it.
        positives=[matches[groups[row]] for row in rows],
        ignored=list(rows[:, None]),
        query_rows=rows,
    )
