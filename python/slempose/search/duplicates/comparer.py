"""Comparing two entries' pictures, from their stored features and their files."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from slempose.errors import InputError, warn_skipped
from slempose.io.images import animation_frames, read_image
from slempose.retrieval.local import (
    FEATURES_COLUMN,
    Alignment,
    QueryFeatures,
    StoredFeatures,
    load_local_coder,
)
from slempose.retrieval.local.copies import Map, Overlap, Picture, compare, could_be_copies, stretching
from slempose.retrieval.local.features import find_features
from slempose.retrieval.local.stored import MOST_FEATURES
from slempose.search.records import Hit
from slempose.search.store.snapshot import Snapshot

FEW_FEATURES = 100
"""A picture with fewer may be a copy although its key points do not show it."""
_LEAST_INLIERS, _AMPLE_INLIERS = 6, 30
_LEAST_CORRELATION = 0.8
_PICTURES_KEPT, _FEATURES_KEPT = 16, 1024
_MOMENTS = 24
_UNREADABLE = Picture(np.zeros((1, 1, 3), np.uint8), (0, 0))


class Comparer:
    """Safe to share between threads. It keeps the latest pictures decoded."""

    def __init__(self, snapshot: Snapshot, entries: dict[int, Hit]) -> None:
        self._stored, self._entries = snapshot.columns.get(FEATURES_COLUMN), entries
        self._coder = snapshot.encoder.local or load_local_coder()
        self._frames = functools.lru_cache(_PICTURES_KEPT)(self._read_frames)
        self._features = functools.lru_cache(_FEATURES_KEPT)(self._find_features)

    def align(self, first: int, second: int) -> Alignment:
        query, stored = QueryFeatures.of_stored(self._features(first)), self._features(second)
        return max((view.align(stored) for view in (query, query.mirrored())), key=lambda each: each.inliers)

    def maps(self, first: int, second: int) -> list[Map]:
        """The ways in which the two could be copies, by their features alone."""
        one, other = self._features(first), self._features(second)
        if not all([*one.size, *other.size]):
            return []
        alignment = self.align(first, second)
        found = alignment.inliers >= _LEAST_INLIERS and could_be_copies(one.size, other.size, alignment.map)
        maps = [alignment.map] if found else []
        whole = stretching(one.size, other.size)
        is_rough = min(len(one.words), len(other.words)) < FEW_FEATURES or (
            found and alignment.inliers < _AMPLE_INLIERS
        )
        if is_rough and math.isclose(whole[0, 0], whole[1, 1], rel_tol=0.03):
            maps.append(whole)
        return maps

    def overlap(self, first: int, second: int) -> Overlap | None:
        """None unless they are copies. Two animations must be the same all through."""
        for affine in self.maps(first, second):
            ones, others = self._frames(first), self._frames(second)
            if ones and len(ones) == len(others):
                pairs = dict.fromkeys(zip(ones, others, strict=True))
                agreeing = itertools.takewhile(bool, (compare(*pair, affine) for pair in pairs))
                overlaps = sorted(filter(None, agreeing), key=lambda each: each.correlation)
                if len(overlaps) == len(pairs) and overlaps[-1].correlation >= _LEAST_CORRELATION:
                    return overlaps[-1]
        return None

    def _find_features(self, row: int) -> StoredFeatures:
        if self._stored is not None and self._stored[row].any():
            return StoredFeatures.from_row(self._stored[row])
        picture = (self._frames(row) or [_UNREADABLE])[0]
        return replace(self._coder.compress(find_features(picture.pixels, MOST_FEATURES)), size=picture.size)

    def _read_frames(self, row: int) -> list[Picture]:
        """One for a still picture, and none if the file cannot be read."""
        hit = self._entries[row]
        assert hit.path is not None
        try:
            return list(_moments(hit.path)) or [Picture.of(read_image(hit.path, page=hit.frame))]
        except (OSError, InputError) as error:
            warn_skipped(error)
            return []


def _moments(path: Path) -> Iterator[Picture]:
    """What an animation shows at evenly spaced times, since a copy may have merged equal frames."""
    if not len(ends := np.cumsum([seconds for seconds, _ in animation_frames(path)])):
        return
    # An irrational offset keeps the times off the frames' edges, where rounding would decide.
    times = (np.arange(_MOMENTS) + math.sqrt(0.2)) * ends[-1] / _MOMENTS
    counts = np.bincount(np.searchsorted(ends, times), minlength=len(ends))
    for count, (_, pixels) in zip(counts, animation_frames(path), strict=False):
        yield from [Picture.of(pixels)] * count if count else []
