"""The stages of an index with local features: fuse, verify, expand. See docs/methods/local-features.md."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from slempose.retrieval.local import FEATURES_COLUMN, QueryFeatures, StoredFeatures, asmk_scores
from slempose.search.query import Candidates, Query
from slempose.search.stages import Stages
from slempose.search.store.columns import release
from slempose.search.store.postings import posting_blocks, reading_features

_ASMK_WEIGHT, _INLIER_WEIGHT = 160, 0.15
_CHANCE_INLIERS, _VERIFIED_INLIERS = 2, 7
_FUSED, _CHECKED, _EXPANDED_WITH = 1000, 100, 5
_ROWS_MAPPED = 8192  # The system maps much more than a row that is read, so pages are released often.
# Each of these reads the inverted file, so only the latest count. All count in the cosine.
_LIKED_WITH_FEATURES = 8


def fuse(query: Query) -> Candidates:
    """The best rows by cosine and the best by ASMK, scored by a weighted sum of both."""
    if (evidence := _evidence(query)) is None:
        return query.scan(query.k)
    count = max(query.k, _FUSED)
    allowed = np.flatnonzero(query.allowed)
    by_words = allowed[np.argsort(-evidence.asmk[allowed], kind="stable")[:count]]
    return evidence.fused(query, np.union1d(query.scan(count).rows, by_words))


def verify(query: Query, found: Candidates) -> Candidates:
    """Looks for the query in the best candidates. Each gains by the key points that agree on a place."""
    if (evidence := _evidence(query)) is None:
        return found
    evidence.check(found.best(_CHECKED).rows)
    inliers = evidence.inliers[found.rows]
    gains = _INLIER_WEIGHT * np.log1p(np.maximum(inliers - _CHANCE_INLIERS, 0))
    boxes = [evidence.boxes.get(row, [math.nan] * 4) for row in found.rows.tolist()]
    return Candidates(found.rows, found.scores + gains, np.array(boxes))


def expand(query: Query, found: Candidates) -> Candidates:
    """Scores again, with the best verified hits as further positives (Chum et al., ICCV 2007)."""
    verified = found.take(~np.isnan(found.boxes[:, 0])).best(_EXPANDED_WITH)
    if (evidence := _evidence(query)) is None or not len(verified):
        return found
    wider = replace(query, liked=(*query.liked, *verified.rows.tolist()))
    return verify(wider, evidence.fused(wider, found.rows))


def bound(query: Query, found: Candidates) -> Candidates:
    """Brings the sums below 1. Their order stays, and small ones hardly change."""
    if _evidence(query) is None:
        return found
    return replace(found, scores=found.scores / np.hypot(1, found.scores))


LOCAL_STAGES = Stages(candidates=fuse, rerankers=(verify, expand, bound))


class _Evidence:
    """What local features say about each row, for one query. No row is checked twice."""

    def __init__(self, query: Query, views: list[QueryFeatures], liked: list[QueryFeatures]) -> None:
        self._snapshot, self._views = query.snapshot, views
        self._checked: set[int] = set()
        self.inliers = np.zeros(len(query.allowed), np.int32)
        self.boxes: dict[int, list[float]] = {}
        """Of the verified rows."""
        scores = np.concatenate(list(self._scan([*views, *liked])), axis=1)[:, : len(query.allowed)]
        own = [scores[: len(views)].max(axis=0)] if views else []
        self.asmk: NDArray[np.float64] = np.mean([*own, *scores[len(views) :]], axis=0, dtype=np.float64)

    def fused(self, query: Query, rows: NDArray[np.int64]) -> Candidates:
        cosines = []
        for part in np.split(rows, np.flatnonzero(np.diff(rows // _ROWS_MAPPED)) + 1):
            cosines.append(query.score(part))
            release(self._snapshot.columns["vectors"])
        return Candidates(rows, np.concatenate(cosines) + _ASMK_WEIGHT * self.asmk[rows])

    def check(self, rows: NDArray[np.int64]) -> None:
        stored = self._snapshot.columns[FEATURES_COLUMN]
        for row in set(rows.tolist()) - self._checked if self._views else ():
            features = StoredFeatures.from_row(stored[row])
            best = max((view.align(features) for view in self._views), key=lambda each: each.inliers)
            self._checked.add(row)
            self.inliers[row] = best.inliers
            if best.inliers >= _VERIFIED_INLIERS:
                self.boxes[row] = best.box(self._views[0].size, features.size)
            release(stored)

    def _scan(self, pictures: list[QueryFeatures]) -> Iterator[NDArray[np.float32]]:
        codes = [picture.codes() for picture in pictures]
        with reading_features(self._snapshot):
            for block in posting_blocks(self._snapshot):
                yield np.array([asmk_scores(block, *each) for each in codes])
                release(block)


def _evidence(query: Query) -> _Evidence | None:
    """None for a query without local features, such as a vector or a blank picture: cosines alone rank it."""
    if "local" not in query.cache:
        views, liked = _features(query)
        query.cache["local"] = _Evidence(query, views, liked) if views or liked else None
    return query.cache["local"]


def _features(query: Query) -> tuple[list[QueryFeatures], list[QueryFeatures]]:
    """Those of the query, with its mirror image if that is wanted, and those of the liked entries."""
    coder, stored = query.snapshot.encoder.local, query.snapshot.columns.get(FEATURES_COLUMN)
    if coder is None or stored is None:
        return [], []
    views = [] if query.row is None else [coder.query_from_row(stored[query.row])]
    if query.image is not None:
        views = [coder.query(query.image)]
    if query.mirror:
        views += [view.mirrored() for view in views]
    liked = [coder.query_from_row(stored[row]) for row in query.liked[-_LIKED_WITH_FEATURES:]]
    return [view for view in views if len(view)], [each for each in liked if len(each)]
