"""Compressed vectors, from which faiss picks the few rows that are then scored exactly.

A code is the product quantisation, at 4 bits a part, of a *proxy*: a short unit vector whose dot products
rank much as the index's scores do. faiss scans such codes in registers (André et al., VLDB 2015).
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from slempose.errors import MissingExtraError
from slempose.io.archive import State, Stored
from slempose.retrieval.rows import Rows, unit_rows
from slempose.retrieval.solvers.moments import Moments
from slempose.runtime import map_parallel

CENTROIDS = 16
TUNED_HITS = 10
_BITS = 4
_PART_WIDTH = 2
# faiss sums one byte for each part in 16 bits.
_MOST_PARTS = 256
_RIDGE_PER_VARIANCE = 2e-3
_MOST_UNPACKED_ROWS = 1024
_QUERIES_PER_TASK = 48


@contextmanager
def _faiss() -> Iterator[Any]:
    """On the calling thread alone, because OpenMP's threads would hang a forked child."""
    try:
        import faiss
    except ImportError as error:
        raise MissingExtraError.needed_for("a short list", "ann") from error
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield faiss
    finally:
        faiss.omp_set_num_threads(before)


@dataclass(frozen=True, eq=False)
class Quantiser:
    centre: NDArray[np.float32]
    matrix: NDArray[np.float32]
    """(proxy's width, vectors' width)."""
    centroids: NDArray[np.float32]
    """(parts, 16, width of a part)."""
    length: int = TUNED_HITS
    """The candidates for up to `TUNED_HITS` hits."""

    @classmethod
    def learn(cls, sample: Rows, *, whiten: bool) -> Self:
        """With `whiten`, the proxy stands in for a kernel SLEM, which it follows better than a linear one."""
        random = np.random.default_rng(0)
        parts = min(_MOST_PARTS, 2 * -(-sample.shape[1] // (2 * _PART_WIDTH)))
        width = parts * _PART_WIDTH
        moments = Moments.of(sample)
        variances, axes = moments.principal(width)
        if whiten:
            axes = axes / np.sqrt(variances + _RIDGE_PER_VARIANCE * variances.sum())[:, None]
        # A rotation gives every part the same share of the variance.
        rotation = np.linalg.qr(random.standard_normal((width, width)))[0][:, : len(axes)]
        centre, matrix = (moments.mean * whiten).astype(np.float32), (rotation @ axes).astype(np.float32)
        with _faiss() as faiss:
            quantiser = faiss.ProductQuantizer(width, parts, _BITS)
            quantiser.cp.min_points_per_centroid = 1
            quantiser.train(unit_rows((sample - centre) @ matrix.T))
            return cls(
                centre, matrix, faiss.vector_to_array(quantiser.centroids).reshape(parts, CENTROIDS, -1)
            )

    @property
    def code_bytes(self) -> int:
        return len(self.centroids) // 2

    def encode(self, vectors: Rows) -> NDArray[np.uint8]:
        with _faiss() as faiss:
            return self._unpacked(faiss).sa_encode(self._proxies(vectors))

    def candidates(
        self, codes: Rows, live: NDArray[np.uint8], cache: dict[str, Any], queries: Rows, k: int
    ) -> NDArray[np.int64]:
        """For each query, distinct rows among which its best `k` probably are; -1 fills unused places."""
        packed = cache.get("packed codes")
        if packed is None or not 0 <= len(codes) - packed.ntotal <= _MOST_UNPACKED_ROWS:
            packed = cache["packed codes"] = self._packed(codes)
        wanted = min(self.length * max(k, TUNED_HITS) // TUNED_HITS, len(codes))
        newer = np.arange(packed.ntotal, len(codes))

        def nearest(proxies: NDArray[np.float32]) -> NDArray[np.int64]:
            count = wanted + wanted // 2 * (not live.all())
            with _faiss():
                while True:
                    rows = packed.search(proxies, min(count, packed.ntotal))[1]
                    usable = (rows >= 0) & (live[rows] > 0)
                    if count >= packed.ntotal or usable.sum(axis=1).min() >= wanted:
                        break
                    count *= 4  # Removed entries took the places.
            found = np.full((len(proxies), wanted), -1)
            for target, row, mask in zip(found, rows, usable, strict=True):
                target[: min(wanted, mask.sum())] = row[mask][:wanted]
            return np.hstack([found, np.broadcast_to(newer, (len(found), len(newer)))])

        tasks = np.array_split(self._proxies(queries), -(-len(queries) // _QUERIES_PER_TASK))
        return nearest(tasks[0]) if len(tasks) == 1 else np.concatenate(list(map_parallel(nearest, tasks)))

    def state(self) -> State:
        return vars(self)

    @classmethod
    def from_state(cls, stored: Stored, width: int | None) -> Self:
        centroids = stored.array("centroids", (None, CENTROIDS, None))
        parts, _, part_width = centroids.shape
        stored.check(
            width and part_width and parts in range(2, _MOST_PARTS + 1, 2), "its codes are impossible"
        )
        stored.check((length := stored.value("length", int)) >= TUNED_HITS, "its short list is too short")
        matrix = stored.array("matrix", (parts * part_width, width))
        return cls(stored.array("centre", (width,)), matrix, centroids, length)

    def _proxies(self, vectors: Rows) -> NDArray[np.float32]:
        return unit_rows((vectors - self.centre) @ self.matrix.T)

    def _unpacked(self, faiss: Any) -> Any:
        index = faiss.IndexPQ(len(self.matrix), len(self.centroids), _BITS, faiss.METRIC_INNER_PRODUCT)
        faiss.copy_array_to_vector(self.centroids.ravel(), index.pq.centroids)
        index.is_trained = True
        return index

    def _packed(self, codes: Rows) -> Any:
        with _faiss() as faiss:
            unpacked = self._unpacked(faiss)
            unpacked.add_sa_codes(codes)
            return faiss.IndexPQFastScan(unpacked)
