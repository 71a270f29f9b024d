"""What every reader of a retrieval data set gives."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError
from slempose.retrieval.descriptors import Region
from slempose.retrieval.rows import Rows

Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class RetrievalSet:
    name: str
    database: Sequence[Path] | Rows
    """Pictures, or their vectors."""
    queries: Sequence[Region] | Rows
    positives: Sequence[Indices]
    """For each query, its matches among the database's rows. At least one is not also ignored."""
    ignored: Sequence[Indices]
    """For each query, the rows that are taken out of its ranking."""
    query_rows: Indices | None = None
    """If the queries are rows of the database, which."""

    def __post_init__(self) -> None:
        if not len(self.queries):
            raise InputError(f"{self.name} has no query with a match: a group needs at least two members")

    @property
    def has_vectors(self) -> bool:
        return isinstance(self.database, np.ndarray)

    def with_vectors(self, database: Rows, queries: Rows | None = None) -> "RetrievalSet":
        """The same labels on the pictures' vectors. Queries from the database need not be given."""
        return replace(
            self, database=database, queries=database[self.query_rows] if queries is None else queries
        )


def from_groups(
    name: str,
    items: Sequence[Path] | Rows,
    groups: Sequence[Hashable | None],
    queries: Iterable[int] | None = None,
) -> RetrievalSet:
    """Items match the rest of their group; None is no group. By default, all with a match are queries."""
    if len(groups) != len(items):
        raise InputError(f"{name} has {len(items)} rows, but there are {len(groups)} group labels")
    members = defaultdict(list)
    for row, group in enumerate(groups):
        if group is not None:
            members[group].append(row)
    matches = {group: np.array(rows) for group, rows in members.items() if len(rows) > 1}
    candidates = range(len(items)) if queries is None else queries
    rows = np.array([row for row in candidates if groups[row] in matches], np.intp)
    return RetrievalSet(
        name,
        items,
        items[rows] if isinstance(items, np.ndarray) else [Region(items[row]) for row in rows],
        # A query is ignored in its own ranking, so a group's queries can share one list that includes it.
        [matches[groups[row]] for row in rows],
        list(rows[:, None]),
        rows,
    )
