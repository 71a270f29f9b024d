"""Eight-bit copies of an index's vectors, kept in memory. They speed up a scan, and change no result."""

import threading

import numpy as np
from numpy.typing import NDArray

from slempose import _core
from slempose._core import search as native
from slempose.retrieval.memory import available_memory
from slempose.retrieval.rows import Rows

_FEWEST_VALUES = 1 << 22  # Fewer than this stay in the CPU's cache.
_FEWEST_ROWS_PER_HIT = 500  # With fewer, too many rows survive the bound.
# The copies are made at this scan, where every so many queries of a batch count as one more.
_SCANS_TO_MAKE, _QUERIES_PER_SCAN = 3, 64
_MOST_UNCOPIED = 1 / 8
_CACHE_LINE = 64


class ByteCopies:
    """For one column of vectors, which may grow. Safe to share between threads.

    Making the copies costs several scans, so a process that asks only one query never does.
    """

    def __init__(self) -> None:
        self._tiles: NDArray[np.uint8] | None = None
        self._scans = 0.0
        self._lock = threading.Lock()

    def for_scan(self, vectors: Rows, queries: int, k: int) -> NDArray[np.uint8] | None:
        """The `byte_copies` to give `top_k`, if they pay. It scans any rows beyond them as usual."""
        count, width = vectors.shape
        large = vectors.size >= _FEWEST_VALUES and count >= _FEWEST_ROWS_PER_HIT * k
        if not large or width > native.MAX_BYTE_WIDTH or _core.widest_lanes() < 8:
            return None
        with self._lock:
            copied = 0 if self._tiles is None else len(self._tiles) * native.BYTE_TILE_ROWS
            if count - copied > _MOST_UNCOPIED * count:
                self._scans += 1 + queries / _QUERIES_PER_SCAN
                if self._scans >= _SCANS_TO_MAKE and 3 * vectors.size < available_memory():
                    self._tiles, self._scans = make_tiles(vectors), 0
            return self._tiles


def make_tiles(vectors: Rows) -> NDArray[np.uint8]:
    count, size = len(vectors) // native.BYTE_TILE_ROWS, native.byte_tile_size(vectors.shape[1])
    buffer = np.empty(count * size + _CACHE_LINE, np.uint8)
    tiles = buffer[-buffer.ctypes.data % _CACHE_LINE :][: count * size].reshape(count, size)
    native.make_byte_copies(vectors, tiles)
    return tiles
