"""Ranking a snapshot's rows: by an exact scan, here or in shards on a cluster, or through the short list."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose._core import search as native
from slempose.cluster import Cluster, connect, spread
from slempose.retrieval.byte_copies import ByteCopies
from slempose.search.store.catalogue import Manifest
from slempose.search.store.columns import Block, release
from slempose.search.store.encoder import Probes
from slempose.search.store.snapshot import Snapshot

Ranking = tuple[NDArray[np.int64], NDArray[np.float32]]
"""Rows and scores, (queries, k), best first and ties to the lowest row; unused places hold -1 and -inf."""

QUERIES_PER_SCAN = 512
_SHARDS_PER_THREAD = 2
_PIECE_BYTES = 128 << 20


def rank(
    snapshot: Snapshot, allowed: NDArray[np.uint8], probes: Probes, k: int, *, exact: bool, client: Cluster
) -> Ranking:
    if client is not None:
        return _scan_shards(snapshot, allowed, probes, k, client)
    quantiser = snapshot.encoder.quantiser
    if exact or quantiser is None:
        if snapshot.encoder.local is not None and snapshot.columns["vectors"].nbytes > _PIECE_BYTES:
            return _scan_pieces(snapshot.columns, allowed, probes, k)
        copies, vectors = snapshot.cache.setdefault("byte copies", ByteCopies()), snapshot.columns["vectors"]
        tiles = copies.for_scan(vectors, len(probes.vectors), k) if probes.terms is None else None
        return scan(snapshot.columns, allowed, probes, k, byte_copies=tiles)
    candidates = quantiser.candidates(snapshot.columns["codes"], allowed, snapshot.cache, probes.vectors, k)
    ranking = scan(snapshot.columns, allowed, probes, k, candidates)
    # The visited cells may hold too few rows, or only removed ones.
    return ranking if (ranking[0] >= 0).all() else scan(snapshot.columns, allowed, probes, k)


def scan(
    columns: Block,
    live: NDArray[np.uint8],
    probes: Probes,
    k: int,
    candidates: NDArray[np.int64] | None = None,
    byte_copies: Any = None,
) -> Ranking:
    """Ranks the first `len(live)` rows."""
    terms, scales = (columns[name][: len(live)] if name in columns else None for name in ("terms", "scales"))
    rows, scores = native.top_k(
        *(probes.vectors, columns["vectors"][: len(live)], live, k),
        kernel=probes.kernel,
        gamma=probes.gamma,
        query_terms=probes.terms,
        terms=terms,
        scales=scales,
        candidates=candidates,
        byte_copies=byte_copies,
    )
    if probes.scales is not None:
        np.multiply(scores, probes.scales[:, None], out=scores, where=rows >= 0, casting="same_kind")
    return rows, np.clip(scores, -1, 1, out=scores, where=rows >= 0)


def score_rows(snapshot: Snapshot, probes: Probes, rows: NDArray[np.int64]) -> NDArray[np.float32]:
    """(probes, rows), for live rows."""
    distinct, places = np.unique(np.asarray(rows, np.int64), return_inverse=True)
    if not len(distinct):
        return np.empty((len(probes.vectors), 0), np.float32)
    candidates = np.tile(distinct, (len(probes.vectors), 1))
    ranked, scores = scan(snapshot.columns, snapshot.live, probes, len(distinct), candidates)
    return np.take_along_axis(scores, np.argsort(ranked), 1)[:, places]


def merge(rankings: list[Ranking], k: int) -> Ranking:
    """The best of several rankings of the same queries. A row that comes twice keeps its better score."""
    rows, scores = (np.concatenate(parts, axis=1) for parts in zip(*rankings, strict=True))
    order = np.lexsort((-scores, rows))
    rows, scores = np.take_along_axis(rows, order, 1), np.take_along_axis(scores, order, 1)
    repeated = np.diff(rows, prepend=-1) == 0
    rows[repeated], scores[repeated] = -1, -np.inf
    order = np.argsort(-scores, kind="stable")[:, :k]
    return np.take_along_axis(rows, order, 1), np.take_along_axis(scores, order, 1)


def _scan_pieces(columns: Block, allowed: NDArray[np.uint8], probes: Probes, k: int) -> Ranking:
    """In little memory. That costs some time, but local features take most of a search's anyway."""
    step, rankings = max(1, _PIECE_BYTES // columns["vectors"][0].nbytes), []
    for first in range(0, len(allowed), step):
        rankings.append(_scan_from(first, columns, allowed[first : first + step], probes, k))
        release(columns["vectors"])
    return merge(rankings, k)


def _scan_from(first: int, columns: Block, live: NDArray[np.uint8], probes: Probes, k: int) -> Ranking:
    rows, scores = scan({name: each[first:] for name, each in columns.items()}, live, probes, k)
    return np.where(rows >= 0, rows + first, -1), scores


@dataclass(frozen=True)
class _ShardScan:
    """Runs on a worker, which maps the index's files itself."""

    folder: Path
    state: Manifest
    probes: Probes
    k: int

    def __call__(self, shard: tuple[int, NDArray[np.uint8]]) -> Ranking:
        first, live = shard
        columns = {each.name: each.map(self.folder, self.state.rows) for each in self.state.columns}
        return _scan_from(first, columns, live, self.probes, self.k)


def _scan_shards(
    snapshot: Snapshot, allowed: NDArray[np.uint8], probes: Probes, k: int, client: Cluster
) -> Ranking:
    with connect(client) as connected:
        count = _SHARDS_PER_THREAD * max(1, sum(connected.nthreads().values()))
        step = -(-snapshot.state.rows // count)
        shards = [(first, allowed[first : first + step]) for first in range(0, snapshot.state.rows, step)]
        return merge(
            list(spread(_ShardScan(snapshot.folder, snapshot.state, probes, k), shards, connected)), k
        )
