"""From what a user asks to hits, while a writer may be changing the index."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from slempose.cluster import Cluster
from slempose.errors import InputError
from slempose.io.arrays import as_array
from slempose.io.images import ImageLike, Rgb, read_image
from slempose.retrieval.descriptors.base import crop
from slempose.retrieval.rows import Rows, check_rows, check_whole
from slempose.search.local_stages import LOCAL_STAGES
from slempose.search.pictures import picture_of
from slempose.search.pose_descriptor import PoseDescriber
from slempose.search.pose_stages import POSE_STAGES
from slempose.search.query import Candidates, Query
from slempose.search.records import Hit, Id
from slempose.search.selection import Selection
from slempose.search.stages import Stages, at_least, nearest
from slempose.search.store.encoder import RowEncoder
from slempose.search.store.ranking import QUERIES_PER_SCAN, rank
from slempose.search.store.snapshot import Snapshot

_ATTEMPTS = 3


def own_stages(encoder: RowEncoder, *, pictures: bool = True) -> Stages:
    """Those of an index, for queries that are pictures or entries, or else bare vectors."""
    if isinstance(encoder.describer, PoseDescriber):
        keeps_joints_apart = encoder.slem is None and encoder.dimensions is None
        return POSE_STAGES if keeps_joints_apart and encoder.describer.embedding.shown_only else Stages()
    return LOCAL_STAGES if pictures and encoder.local else Stages()


@dataclass(frozen=True, kw_only=True)
class Request:
    """The arguments of `Index.search` that all kinds of query share."""

    latest: Callable[[], Snapshot]
    k: int
    selection: Selection
    min_score: float | None
    stages: Stages | None = None
    entry: Id | None = None
    like: Sequence[Id] = ()
    unlike: Sequence[Id] = ()
    exact: bool = False
    client: Cluster = None

    def __post_init__(self) -> None:
        check_whole(self.k, "k", 1, 2**63 - 1)
        if both := [each for each in self.like if each in self.unlike]:
            raise InputError(f"{both[0]!r} is in both like and unlike")

    def by_image(self, image: ImageLike | None, box: ArrayLike | None, mirror: bool) -> list[Hit]:
        """Without an image, the entry's own."""
        if image is None:
            (entry,) = settled_hits(self.latest, lambda snapshot: [unscored(self._own_rows(snapshot))])[0]
            image = picture_of(entry)
        encoder, describer = self.latest().encoder.for_pictures()
        if encoder.local is None:
            return self._search(describer.query(image, box, mirror), mirror=mirror)
        pixels = crop(read_image(image), box)
        return self._search(describer.query(pixels, None, mirror), image=pixels, mirror=mirror)

    def by_pose(self, pose: Any, mirror: bool) -> list[Hit]:
        return self._search(self.latest().encoder.for_pictures()[1].query_pose(pose, mirror), mirror=mirror)

    def by_vector(self, vector: ArrayLike) -> list[Hit]:
        rows = np.atleast_2d(as_array(vector))
        if len(rows) != 1:
            raise InputError(
                f"vector must be one row, not of shape {rows.shape}; for several, use search_many"
            )
        return self.by_vectors(rows)[0]

    def by_entries(self) -> list[Hit]:
        """By the stored rows of `entry` and `like`."""
        return self._search(None)

    def by_vectors(self, vectors: ArrayLike) -> list[list[Hit]]:
        """Where candidates come from the scan alone, it reads each stored row once for many queries."""

        def find(snapshot: Snapshot) -> list[Candidates]:
            rows = check_rows(vectors, "the query vectors", snapshot.encoder.input_width)
            if not len(snapshot):
                return [_NOTHING] * len(rows)
            stages, found = self._stages(own_stages(snapshot.encoder, pictures=False)), []
            shared = stages.filtered(self._query(snapshot))
            for first in range(0, len(rows), QUERIES_PER_SCAN):
                embedded = snapshot.encoder.embed(rows[first : first + QUERIES_PER_SCAN])
                found += _run_together(stages, replace(shared, vectors=embedded))
            return found

        return settled_hits(self.latest, find)

    def _search(self, described: Rows | None, *, image: Rgb | None = None, mirror: bool = False) -> list[Hit]:
        def find(snapshot: Snapshot) -> list[Candidates]:
            query = self._query(snapshot)
            if not len(snapshot):
                return [_NOTHING]
            if described is not None:
                query = replace(query, vectors=snapshot.encoder.embed(described), image=image, mirror=mirror)
            else:
                own = self._own_rows(snapshot)
                vectors = snapshot.columns["vectors"][list(own)].astype(np.float32)
                query = replace(query, vectors=vectors, row=own[0] if own else None)
            return [self._stages(own_stages(snapshot.encoder)).run(query)]

        return settled_hits(self.latest, find)[0]

    def _stages(self, own: Stages) -> Stages:
        stages = self.stages or own
        if self.selection != Selection():
            stages = replace(stages, filters=(*stages.filters, self.selection))
        return stages if self.min_score is None else stages.with_reranker(at_least(self.min_score))

    def _own_rows(self, snapshot: Snapshot) -> tuple[int, ...]:
        return _rows_of(snapshot, [] if self.entry is None else [self.entry])

    def _query(self, snapshot: Snapshot) -> Query:
        """All but what is searched for."""
        liked, unliked = _rows_of(snapshot, self.like), _rows_of(snapshot, self.unlike)
        allowed = snapshot.live.copy()
        allowed[[*liked, *unliked, *self._own_rows(snapshot)]] = 0
        return Query(
            snapshot=snapshot,
            k=min(self.k, len(snapshot)),
            allowed=allowed,
            vectors=np.empty((0, 0), np.float32),
            liked=liked,
            unliked=unliked,
            exact=self.exact,
            client=self.client,
        )


def unscored(rows: ArrayLike) -> Candidates:
    return Candidates(np.asarray(rows, np.int64), np.ones(np.size(rows), np.float32))


_NOTHING = unscored([])


def _run_together(stages: Stages, batch: Query) -> list[Candidates]:
    """`Stages.run` for each of a filtered query's vectors."""
    queries = [replace(batch, vectors=vector[None], cache={}) for vector in batch.vectors]
    count = min(max(batch.k, stages.depth), int(np.count_nonzero(batch.allowed)))
    if stages.candidates is not nearest or batch.liked or batch.unliked or not count:
        return list(map(replace(stages, filters=()).run, queries))
    ranking = rank(
        batch.snapshot, batch.allowed, batch.machine[0], count, exact=batch.exact, client=batch.client
    )
    found = (Candidates(rows, scores).take(rows >= 0) for rows, scores in zip(*ranking, strict=True))
    return list(map(stages.reranked, queries, found))


def _rows_of(snapshot: Snapshot, entries: Sequence[Id]) -> tuple[int, ...]:
    rows = {entry: snapshot.row_of(entry) for entry in entries}
    if unknown := [entry for entry, row in rows.items() if row is None]:
        raise InputError(f"{snapshot.folder} has no entry {unknown[0]!r}")
    return tuple(row for row in rows.values() if row is not None)


def settled_hits(
    latest: Callable[[], Snapshot], find: Callable[[Snapshot], list[Candidates]]
) -> list[list[Hit]]:
    """The hits of what `find` gives for the latest snapshot. Starts again if a writer forgets one meanwhile.

    After a few attempts, the hits of files that were removed are left out. Compacting also forgets
    entries that were only replaced, so that attempt never counts.
    """
    attempts = 0
    while True:
        snapshot = latest()
        try:
            found = find(snapshot)
            rows = np.unique(np.concatenate([each.rows for each in (_NOTHING, *found)]))
            entries = snapshot.entries(rows)
        except (InputError, KeyError, FileNotFoundError):
            # The query's own entry, or a file that a worker was to map, may have been compacted away.
            if latest().state.numbering == snapshot.state.numbering:
                raise
            continue
        whole = len(entries) == len(rows)
        attempts += not whole and latest().state.numbering == snapshot.state.numbering
        if whole or attempts == _ATTEMPTS:
            return [_hits(each, entries) for each in found]


def _hits(found: Candidates, entries: dict[int, Hit]) -> list[Hit]:
    return [
        replace(entries[row], score=score, match_box=None if math.isnan(box[0]) else tuple(box))
        for row, score, box in zip(
            found.rows.tolist(), found.scores.tolist(), found.boxes.tolist(), strict=True
        )
        if row in entries
    ]
