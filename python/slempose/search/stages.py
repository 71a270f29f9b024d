"""The search pipeline: a query, its filters, its candidates and their re-rankers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError
from slempose.search.query import Candidates, Query
from slempose.search.store.snapshot import Snapshot

Filter = Callable[[Snapshot], NDArray[np.bool_]]
"""Says for each row whether it may be a hit."""
Finder = Callable[[Query], Candidates]
"""Gives at least the best `query.k` of the rows that the query allows."""
Reranker = Callable[[Query, Candidates], Candidates]
"""May change scores, set boxes, and drop or add allowed rows."""


def nearest(query: Query) -> Candidates:
    return query.scan(query.k)


def at_least(min_score: float) -> Reranker:
    if not isinstance(min_score, Real) or not float(min_score) <= 1:
        raise InputError(f"min_score must be a number of at most 1, not {min_score!r}")
    return lambda _, found: found.take(found.scores >= min_score)


@dataclass(frozen=True, kw_only=True)
class Stages:
    """How an index answers. Start from `index.stages`, and give the result to `index.search`."""

    filters: tuple[Filter, ...] = ()
    candidates: Finder = nearest
    rerankers: tuple[Reranker, ...] = ()
    depth: int = 0
    """The fewest candidates to find, however few hits are wanted."""

    def run(self, query: Query) -> Candidates:
        query = self.filtered(query)
        found = self.candidates(replace(query, k=max(query.k, self.depth)))
        return self.reranked(query, found)

    def filtered(self, query: Query) -> Query:
        """Filters come first, or a narrow one would leave none of the best candidates."""
        for allows in self.filters:
            # A short list looks only near the query, where a filter may allow nothing.
            query = replace(query, allowed=query.allowed & allows(query.snapshot), exact=True)
        return query

    def reranked(self, query: Query, found: Candidates) -> Candidates:
        for rerank in self.rerankers:
            found = rerank(query, found)
        return found.best(query.k)

    def with_reranker(self, rerank: Reranker, *, depth: int = 0) -> Self:
        """These stages and then `rerank`, which sees at least the best `depth` candidates."""
        return replace(self, rerankers=(*self.rerankers, rerank), depth=max(self.depth, depth))
