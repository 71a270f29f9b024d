"""Comparing two entries' pictures, from their stored features and their files."""

import functools
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError, warn_skipped
from slempose.io.images import animation_frames, read_image
from slempose.retrieval.local import (
    FEATURES_COLUMN,
    Alignment,
    QueryFeatures,
    StoredFeatures,
    load_local_coder,
)
from slempose.retrieval.local.copies import Map, Overlap, ReducedPicture, compare, could_be_copies, stretching
from slempose.retrieval.local.features import find_features
from slempose.retrieval.local.stored import MOST_FEATURES
from slempose.search.records import Hit
from slempose.search.store.snapshot import Snapshot

FEW_FEATURES = 100
"""A picture with fewer may be a copy although its key points do not show it."""
_LEAST_INLIERS, _AMPLE_INLIERS = 6, 30
_LEAST_CORRELATION = 0.8
_PICTURES_KEPT, _FEATURES_KEPT = 16, 1024
_UNREADABLE = ReducedPicture(np.zeros((1, 1, 3), np.uint8), (0, 0))


class Comparer:
    """Safe to share between threads. It keeps the latest pictures decoded."""

    def __init__(self, snapshot: Snapshot, entries: dict[int, Hit]) -> None:
        self._stored, self._entries = snapshot.columns.get(FEATURES_COLUMN), entries
        self._coder = snapshot.encoder.local or load_local_coder()
        self._picture = functools.lru_cache(_PICTURES_KEPT)(self._read_picture)
        self._timing = functools.lru_cache(_FEATURES_KEPT)(self._read_timing)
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
        try:
            overlaps = (self._overlap_under(affine, first, second) for affine in self.maps(first, second))
            return next(filter(None, overlaps), None)
        except (OSError, InputError) as error:
            warn_skipped(error)
            return None

    def _overlap_under(self, affine: Map, first: int, second: int) -> Overlap | None:
        overlaps = []
        for pair in self._side_by_side(first, second):
            if _UNREADABLE in pair or (found := compare(*pair, affine)) is None:
                return None
            overlaps.append(found)
        best = max(overlaps, key=lambda each: each.correlation)
        return best if best.correlation >= _LEAST_CORRELATION else None

    def _side_by_side(self, first: int, second: int) -> Iterator[tuple[ReducedPicture, ReducedPicture]]:
        """The two in the middle of each frame of either, since a copy may have merged equal frames."""
        timings = self._timing(first), self._timing(second)
        times = np.concatenate([(bounds[:-1] + bounds[1:]) / 2 for bounds in timings])
        numbers = np.unique([np.searchsorted(bounds, times) - 1 for bounds in timings], axis=1)
        return zip(self._frames(first, numbers[0]), self._frames(second, numbers[1]), strict=False)

    def _frames(self, row: int, numbers: NDArray[np.intp]) -> Iterator[ReducedPicture]:
        """Those with these numbers, which ascend. An animation is too large to keep."""
        if not numbers.any():
            yield from [self._picture(row)] * len(numbers)
            return
        for count, (_, pixels) in zip(np.bincount(numbers), animation_frames(self._path(row)), strict=False):
            yield from [ReducedPicture.of(pixels)] * count

    def _find_features(self, row: int) -> StoredFeatures:
        if self._stored is not None and self._stored[row].any():
            return StoredFeatures.from_row(self._stored[row])
        picture = self._picture(row)
        return replace(self._coder.compress(find_features(picture.pixels, MOST_FEATURES)), size=picture.size)

    def _read_picture(self, row: int) -> ReducedPicture:
        try:
            return ReducedPicture.of(read_image(self._path(row), page=self._entries[row].frame))
        except (OSError, InputError) as error:
            warn_skipped(error)
            return _UNREADABLE

    def _read_timing(self, row: int) -> NDArray[np.float64]:
        """The times between which the frames show, from 0 to 1. A still picture has one frame."""
        seconds = [each for each, _ in animation_frames(self._path(row))] or [1]
        return np.cumsum([0, *seconds]) / sum(seconds)

    def _path(self, row: int) -> Path:
        path = self._entries[row].path
        assert path is not None
        return path
