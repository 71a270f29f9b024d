"""Fitting a SLEM on a pool that need not fit in memory: batches give partial sums, which merge."""

import os
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

import numpy as np

from slempose.cluster import Cluster, connect, spread
from slempose.errors import InputError, warn_skipped
from slempose.io.images import find_images
from slempose.io.vectors import read_vectors
from slempose.retrieval.descriptors.fitting import describe_pool
from slempose.retrieval.estimator import check_pool
from slempose.retrieval.rows import Rows, spread_sample
from slempose.retrieval.slem import Slem
from slempose.runtime import progress
from slempose.search.describer import Describer, PictureDescriber
from slempose.search.describer_table import load_describer
from slempose.search.ingest.describing import Describing, Task
from slempose.search.store.sources import Source

BATCH_ROWS = 8192
_PIVOT_CANDIDATES = 16384


def is_folder(negatives: object) -> bool:
    return isinstance(negatives, str | os.PathLike) and Path(negatives).is_dir()


def fit_slem(slem: Slem, negatives: Any, *, descriptor: Any = None, client: Cluster = None) -> Slem:
    """A copy of `slem`, fitted on a folder of pictures, a vector file or an array.

    With a Dask `client` or address, workers describe the pictures and sum the batches; the result is the
    same. A full-rank kernel has no partial sums, so it is factored here.
    """
    fitted = slem.unfitted()
    with connect(client) as connected:
        if is_folder(negatives):
            pool = _describe_folder(Path(negatives), load_describer(descriptor or "vlad"), connected)
        else:
            pool = read_vectors(negatives).values if isinstance(negatives, str | os.PathLike) else negatives
        pool = check_pool(pool)
        if len(pool) <= BATCH_ROWS or (slem.kernel != "linear" and slem.rank is None):
            return fitted.fit(pool)
        if slem.kernel != "linear":
            fitted.fit(spread_sample(pool, max(_PIVOT_CANDIDATES, 2 * (slem.rank or 0))))
        batches = (pool[first : first + BATCH_ROWS] for first in range(0, len(pool), BATCH_ROWS))
        sums = progress(spread(fitted.summarise, batches, connected), "fitting", -(-len(pool) // BATCH_ROWS))
        return fitted.fit_summary(reduce(add, sums))


def _describe_folder(folder: Path, describer: Describer, client: Cluster) -> Rows:
    if client is None and isinstance(describer, PictureDescriber):
        return describe_pool(describer.descriptor, folder)  # Which keeps them in the cache.
    paths = find_images(folder.resolve())
    tasks = (Task(Source(path.name, digest=b""), path) for path in paths)
    parts = []
    for task in progress(
        spread(Describing(describer), tasks, client, chunk=8), "describing negatives", len(paths)
    ):
        if task.error is not None:
            warn_skipped(task.error)
        elif task.vectors is not None:
            # Of a TIFF's pages, only the first, as on one machine.
            rows = task.vectors if describer.finds_subjects else task.vectors[:1]
            parts.append(rows[rows.any(axis=1)])
    if not any(map(len, parts)):
        raise InputError(f"{folder} holds no images that give {describer.name!r} descriptors")
    return np.concatenate(parts)
