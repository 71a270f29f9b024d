"""Compressed vectors, from which faiss picks the few rows that are then scored exactly.

A *proxy* is a short unit vector whose dot products rank much as the index's scores do. A row's code is its
proxy's nearest *cell*, and then the proxy's product quantisation at 4 bits a part. A query visits its nearest
cells, whose codes faiss scans in registers (André et al., VLDB 2015).
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from slempose.errors import FormatError, needing_extra
from slempose.io.archive import State, Stored
from slempose.retrieval.rows import Rows, unit_rows
from slempose.retrieval.solvers.moments import Moments
from slempose.runtime import map_parallel

CENTROIDS = 16
TUNED_HITS = 10
MOST_CELLS = 1024
_BITS = 4
_PART_WIDTH = 2
# faiss sums one byte for each part in 16 bits.
_MOST_PARTS = 256
_CELL = np.dtype("<u2")
_RIDGE_PER_VARIANCE = 2e-3
_MOST_UNPACKED_ROWS = 1024
_QUERIES_PER_TASK = 64


@contextmanager
def _faiss() -> Iterator[Any]:
    """On the calling thread alone, because OpenMP's threads would hang a forked child."""
    with needing_extra("ann", "a short list"):
        import faiss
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
    cells: NDArray[np.float32]
    """(cells, proxy's width)."""
    centroids: NDArray[np.float32]
    """(parts, 16, width of a part)."""
    visits: int = 1
    """The cells that a query looks into."""
    length: int = TUNED_HITS
    """The candidates for up to `TUNED_HITS` hits."""

    @classmethod
    def learn(cls, sample: Rows, cells: int, *, whiten: bool) -> Self:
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
        proxies = unit_rows((sample - centre) @ matrix.T)
        with _faiss() as faiss:
            coarse = faiss.Kmeans(width, cells, niter=8, spherical=True, min_points_per_centroid=1)
            coarse.train(proxies)
            fine = faiss.ProductQuantizer(width, parts, _BITS)
            fine.cp.min_points_per_centroid = 1
            fine.train(proxies)
            centroids = faiss.vector_to_array(fine.centroids).reshape(parts, CENTROIDS, -1)
        return cls(centre, matrix, coarse.centroids, centroids)

    @property
    def code_bytes(self) -> int:
        return _CELL.itemsize + len(self.centroids) // 2

    def proxies(self, vectors: Rows) -> NDArray[np.float32]:
        return unit_rows((vectors - self.centre) @ self.matrix.T)

    def encode(self, vectors: Rows) -> NDArray[np.uint8]:
        proxies = self.proxies(vectors)
        cells = np.argmax(proxies @ self.cells.T, axis=1).astype(_CELL)
        with _faiss() as faiss:
            unpacked = self._unpacked(faiss)
            return np.hstack([cells[:, None].view(np.uint8), unpacked.pq.compute_codes(proxies)])

    def cells_of(self, codes: Rows) -> NDArray[np.uint16]:
        cells = np.ascontiguousarray(codes[:, : _CELL.itemsize]).view(_CELL)[:, 0]
        if cells.max(initial=0) >= len(self.cells):
            raise FormatError("the index is damaged: its short list names a cell that does not exist")
        return cells

    def candidates(
        self, codes: Rows, live: NDArray[np.uint8], cache: dict[str, Any], queries: Rows, k: int
    ) -> NDArray[np.int64]:
        """For each query, distinct rows among which its best `k` probably are; -1 fills unused places."""
        packed = cache.get("packed codes")
        if packed is None or not 0 <= len(codes) - packed.ntotal <= _MOST_UNPACKED_ROWS:
            packed = cache["packed codes"] = self._packed(codes)
        # Removed rows keep their codes, and so take places.
        wanted = (
            self.length * max(k, TUNED_HITS) // TUNED_HITS * len(live) // max(1, int(np.count_nonzero(live)))
        )
        newer = np.arange(packed.ntotal, len(codes))

        def nearest(proxies: NDArray[np.float32]) -> NDArray[np.int64]:
            with _faiss():
                rows = packed.search(proxies, min(wanted, packed.ntotal))[1]
            return np.hstack([rows, np.broadcast_to(newer, (len(rows), len(newer)))])

        tasks = np.array_split(self.proxies(queries), -(-len(queries) // _QUERIES_PER_TASK))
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
        cells = stored.array("cells", (None, parts * part_width))
        visits, length = stored.value("visits", int), stored.value("length", int)
        possible = 1 <= visits <= len(cells) <= np.iinfo(_CELL).max and length >= TUNED_HITS
        stored.check(possible, "its short list is impossible")
        matrix = stored.array("matrix", (parts * part_width, width))
        return cls(stored.array("centre", (width,)), matrix, cells, centroids, visits, length)

    def _unpacked(self, faiss: Any) -> Any:
        coarse = faiss.IndexFlatIP(len(self.matrix))
        coarse.add(self.cells)
        index = faiss.IndexIVFPQ(
            coarse, len(self.matrix), len(self.cells), len(self.centroids), _BITS, faiss.METRIC_INNER_PRODUCT
        )
        faiss.copy_array_to_vector(self.centroids.ravel(), index.pq.centroids)
        index.by_residual, index.is_trained = False, True
        return index

    def _packed(self, codes: Rows) -> Any:
        cells = self.cells_of(codes)
        members = np.split(np.argsort(cells, kind="stable"), np.cumsum(np.bincount(cells))[:-1])
        with _faiss() as faiss:
            unpacked = self._unpacked(faiss)
            for cell, rows in enumerate(members):
                parts = np.ascontiguousarray(codes[rows, _CELL.itemsize :])
                unpacked.invlists.add_entries(cell, len(rows), faiss.swig_ptr(rows), faiss.swig_ptr(parts))
            unpacked.ntotal = len(codes)
            packed = faiss.IndexIVFPQFastScan(unpacked)
        # It borrows the cells, which must live on, and the unpacked codes, which need not.
        packed.referenced_objects = unpacked.referenced_objects
        packed.orig_invlists, packed.nprobe = None, self.visits
        return packed
