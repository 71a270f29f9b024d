"""Which entries are worth comparing, found without looking at every pair."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from slempose._core import local_matching
from slempose.retrieval.local import BLOCK_ROWS
from slempose.retrieval.local.codebook import WORDS
from slempose.retrieval.local.inverted_file import postings
from slempose.retrieval.rows import spread_sample
from slempose.runtime import map_shown, progress
from slempose.search.store.columns import POSTINGS_COLUMN, Block, release
from slempose.search.store.postings import posting_blocks, reading_features
from slempose.search.store.ranking import QUERIES_PER_SCAN, scan
from slempose.search.store.snapshot import Snapshot

Rows = NDArray[np.int64]

_LINKS_PER_ENTRY = 8
_MOST_ROWS_FOR_ALL_PAIRS, _CELLS_PER_ROW = 4096, 8
_WORDS_AT_ONCE, _MOST_DIFFERENT_BITS, _LEAST_SHARED_CODES = 64, 32, 3


class Links(NamedTuple):
    """Pairs of rows, each with a score."""

    pairs: Rows
    scores: NDArray[np.float32]

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        pairs, scores = zip((np.empty((0, 2), np.int64), np.empty(0, np.float32)), *parts, strict=True)
        distinct, first = np.unique(np.sort(np.concatenate(pairs), axis=1), axis=0, return_index=True)
        return cls(distinct, np.concatenate(scores)[first])

    def where(self, chosen: NDArray[np.bool_] | np.bool_) -> Self:
        return type(self)(self.pairs[chosen], self.scores[chosen])


def components(pairs: Rows) -> list[Rows]:
    """The sets of rows that the pairs connect, each ascending."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows, ends = np.unique(pairs, return_inverse=True)
    if not len(rows):
        return []
    graph = coo_array((np.ones(len(pairs), bool), tuple(ends.reshape(-1, 2).T)), (len(rows), len(rows)))
    return _split(rows, connected_components(graph, directed=False)[1])


def by_features(snapshot: Snapshot, usable: NDArray[np.bool_]) -> Rows:
    """Each picture with the few that have most local features with nearly its own codes, mirrored or not."""
    from scipy.sparse import csr_array

    count = len(usable)

    def close_rows(first: int) -> Rows:
        parts = [postings(block, range(first, first + _WORDS_AT_ONCE)) for block in blocks]
        words, places, codes = map(np.concatenate, zip(*parts, strict=True))
        release(snapshot.columns[POSTINGS_COLUMN])
        rows = places + np.repeat(np.arange(len(parts)) * BLOCK_ROWS, [len(part[0]) for part in parts])
        if rows.max(initial=0) >= count:
            raise ValueError("a posting names an unknown picture")
        kept = usable[rows]
        pairs = rows[kept][local_matching.close_codes(words[kept] // 2, codes[kept], _MOST_DIFFERENT_BITS)]
        return np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1)

    votes = csr_array((count, count), dtype=np.int16)
    with reading_features(snapshot):
        blocks = posting_blocks(snapshot)
        for pairs in map_shown(close_rows, range(0, WORDS, _WORDS_AT_ONCE), "sorting features"):
            votes += csr_array((np.ones(len(pairs), np.int16), tuple(pairs.T)), (count, count))
    votes.data[votes.data < _LEAST_SHARED_CODES] = 0
    votes.eliminate_zeros()
    both = (votes + votes.T).tocoo()
    order = np.lexsort((-both.data, both.row))
    pairs = np.column_stack([both.row, both.col])[order].astype(np.int64)
    ranks = np.arange(len(pairs)) - np.searchsorted(pairs[:, 0], pairs[:, 0])
    return np.unique(np.sort(pairs[ranks < _LINKS_PER_ENTRY], axis=1), axis=0)


def by_order(rows: Rows) -> Rows:
    """Each row with the few that follow it."""
    steps = range(1, _LINKS_PER_ENTRY + 1)
    return np.concatenate([np.column_stack([rows[:-step], rows[step:]]) for step in steps])


def by_score(snapshot: Snapshot, rows: Rows, threshold: float) -> Links:
    """Enough of the pairs that score at least `threshold` to connect all that such pairs connect.

    Among many rows, only those that share a cell are compared. A row's cells are its nearest few in a sample.
    """
    # Equal rows can score a little under 1.
    threshold = max(threshold - (1e-3 if snapshot.encoder.precision == "float16" else 1e-4), 1e-6)
    if len(rows) <= _MOST_ROWS_FOR_ALL_PAIRS:
        return _all_pairs(snapshot, rows, threshold)
    centres = _gathered(snapshot, spread_sample(rows, _CELLS_PER_ROW * math.isqrt(len(rows))))
    everyone, nearest = np.ones(len(centres["vectors"]), np.uint8), []
    for part in progress(_parts(rows), "sorting vectors"):
        vectors = snapshot.columns["vectors"][part]
        cells = scan(centres, everyone, snapshot.encoder.stored_probes(vectors), _CELLS_PER_ROW)[0]
        nearest.append(np.where(vectors.any(axis=1, keepdims=True), cells, -1))  # Zeros match nothing.
    labels = np.concatenate(nearest).ravel()
    members = _split(np.repeat(rows, _CELLS_PER_ROW)[labels >= 0], labels[labels >= 0])
    return Links.joined(map_shown(lambda cell: _all_pairs(snapshot, cell, threshold), members, "comparing"))


def _all_pairs(snapshot: Snapshot, rows: Rows, threshold: float) -> Links:
    if len(rows) < 2:
        return Links.joined([])
    columns = _gathered(snapshot, rows)

    def best(asked: Rows, others: NDArray[np.uint8], count: int) -> Iterator[Links]:
        for part in _parts(asked):
            found, scores = scan(
                columns, others, snapshot.encoder.stored_probes(columns["vectors"][part]), count
            )
            close = (scores >= threshold) & (found != part[:, None])
            yield Links(np.column_stack([part[np.nonzero(close)[0]], found[close]]), scores[close])

    newest = list(best(np.arange(len(rows)), np.ones(len(rows), np.uint8), _LINKS_PER_ENTRY + 1))
    links, full = Links.joined(newest), _LINKS_PER_ENTRY
    # A row whose places are all taken may have more links. It asks again, among those outside its group.
    while (
        crowded := np.bincount(np.concatenate([each.pairs[:, 0] for each in newest]), minlength=len(rows))
        >= full
    ).any():
        newest, full = [Links.joined([])], 1
        for group in components(links.pairs):
            outside = np.ones(len(rows), np.uint8)
            outside[group] = 0
            newest += best(group[crowded[group]], outside, 1)
        links = Links.joined([links, *newest])
    return Links(rows[links.pairs], links.scores)


def _gathered(snapshot: Snapshot, rows: Rows) -> Block:
    return {
        name: snapshot.columns[name][rows]
        for name in ("vectors", "terms", "scales")
        if name in snapshot.columns
    }


def _parts(rows: Rows) -> list[Rows]:
    return [rows[first : first + QUERIES_PER_SCAN] for first in range(0, len(rows), QUERIES_PER_SCAN)]


def _split(rows: Rows, labels: NDArray[np.integer]) -> list[Rows]:
    order = np.argsort(labels, kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(labels[order])) + 1)
