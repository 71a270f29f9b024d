"""From a query of any kind to hits, while a writer may be changing the index."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from slempose.cluster import Cluster
from slempose.errors import InputError
from slempose.io.images import ImageLike
from slempose.retrieval.rows import Rows, check_rows, check_whole
from slempose.search.catalogue import Id
from slempose.search.encoder import Probes
from slempose.search.ranking import QUERIES_PER_SCAN, Ranking, merge, rank
from slempose.search.records import Hit
from slempose.search.snapshot import Snapshot

_ATTEMPTS = 3


@dataclass(frozen=True)
class Search:
    latest: Callable[[], Snapshot]
    k: int
    exact: bool
    client: Cluster

    def __post_init__(self) -> None:
        check_whole(self.k, "k", 1, 2**63 - 1)

    def by_vectors(self, vectors: ArrayLike) -> list[list[Hit]]:
        def ranked(snapshot: Snapshot) -> Ranking:
            rows = check_rows(vectors, "the query vectors", snapshot.encoder.input_width)
            starts = range(0, max(1, len(rows)), QUERIES_PER_SCAN)
            parts = [self._rank(snapshot, rows[first : first + QUERIES_PER_SCAN]) for first in starts]
            return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])

        return self._hits(ranked)

    def by_vector(self, vector: ArrayLike) -> list[Hit]:
        rows = np.atleast_2d(vector)
        if len(rows) != 1:
            raise InputError(
                f"vector must be one row, not of shape {rows.shape}; for several, use search_many"
            )
        return self.by_vectors(rows)[0]

    def by_picture(
        self, image: ImageLike | None, box: ArrayLike | None, pose: Any, mirror: bool
    ) -> list[Hit]:
        describer = self.latest().encoder.for_pictures()[1]
        variants = (
            describer._query_pose(pose, mirror) if image is None else describer._query(image, box, mirror)
        )

        def ranked(snapshot: Snapshot) -> Ranking:
            rows, scores = self._rank(snapshot, variants)
            return merge(list(zip(rows[:, None], scores[:, None], strict=True)), rows.shape[1])

        return self._hits(ranked)[0]

    def by_id(self, entry: Id) -> list[Hit]:
        def ranked(snapshot: Snapshot) -> Ranking:
            if (row := snapshot.row_of(entry)) is None:
                raise InputError(f"{snapshot.folder} has no entry {entry!r}")
            probes = snapshot.encoder.stored_probes(snapshot.columns["vectors"][[row]])
            rows, scores = self._rank_probes(snapshot, probes, self.k + 1)
            others = rows != row
            return rows[others][None, : self.k], scores[others][None, : self.k]

        return self._hits(ranked)[0]

    def entry(self, entry: Id) -> Hit:
        def ranked(snapshot: Snapshot) -> Ranking:
            if (row := snapshot.row_of(entry)) is None:
                raise KeyError(entry)
            return np.array([[row]]), np.ones((1, 1), np.float32)

        if not (hits := self._hits(ranked)[0]):
            raise KeyError(entry)
        return hits[0]

    def _rank(self, snapshot: Snapshot, rows: Rows) -> Ranking:
        if not len(snapshot) or not len(rows):
            places = len(rows), min(self.k, len(snapshot))
            return np.empty(places, np.int64), np.empty(places, np.float32)
        return self._rank_probes(snapshot, snapshot.encoder.probes(rows), self.k)

    def _rank_probes(self, snapshot: Snapshot, probes: Probes, k: int) -> Ranking:
        return rank(snapshot, probes, min(k, len(snapshot)), exact=self.exact, client=self.client)

    def _hits(self, ranked: Callable[[Snapshot], Ranking]) -> list[list[Hit]]:
        """Starts again if a writer forgets a hit meanwhile.

        After a few attempts, the hits of files that were removed are left out. Compacting also forgets
        entries that were only replaced, so that attempt never counts.
        """
        attempts = 0
        while True:
            snapshot = self.latest()
            try:
                hits, whole = snapshot.hits(*ranked(snapshot))
            except (InputError, KeyError, FileNotFoundError):
                # The query's own entry, or a file that a worker was to map, may have been compacted away.
                if self._compacted_since(snapshot):
                    continue
                raise
            attempts += not whole and not self._compacted_since(snapshot)
            if whole or attempts == _ATTEMPTS:
                return hits

    def _compacted_since(self, snapshot: Snapshot) -> bool:
        return self.latest().state.numbering != snapshot.state.numbering
