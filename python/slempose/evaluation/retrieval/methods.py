"""The ways of comparing descriptors that an evaluation knows by name."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from slempose._core import slem as native
from slempose.errors import InputError
from slempose.evaluation.retrieval.metrics import Similarity
from slempose.retrieval.baselines import ExemplarSvm, Whitening
from slempose.retrieval.descriptors import Descriptor
from slempose.retrieval.estimator import PoolEstimator
from slempose.retrieval.rows import Rows, check_whole, unit_rows
from slempose.retrieval.slem import Slem
from slempose.retrieval.solvers.kernel import KERNELS

TITLES = {
    "base": "base descriptor",
    "whitening": "PCA whitening",
    "svm": "exemplar SVM",
    "svm2": "exemplar SVM, order 2",
    "linear": "linear SLEM",
    "gaussian": "Gaussian SLEM",
    "poly": "polynomial SLEM",
    "bow": "bag of words, cosine",
    "pyramid": "pyramid kernel",
    "intersection": "pyramid SLEM",
    "stored": "stored SLEM",
}
_WITHOUT_POOL = ("base", "bow", "pyramid", "stored")
_FOR_VECTORS = ("base", "whitening", "svm", "linear", "gaussian", "poly")
HISTOGRAM_METHODS = ("bow", "pyramid", "intersection")


def choose_methods(asked: str | Sequence[str], descriptor: Descriptor | None, has_pool: bool) -> list[str]:
    """By default the paper's, as far as there is a pool. Methods that do not apply are left out."""
    histograms = descriptor is not None and descriptor.is_histogram
    stored = descriptor is not None and descriptor.default_slem() is not None
    if not asked:
        papers = HISTOGRAM_METHODS if histograms else _FOR_VECTORS
        return [name for name in papers if has_pool or name in _WITHOUT_POOL] + ["stored"] * stored
    asked = [asked] if isinstance(asked, str) else asked
    for name in asked:
        if name not in TITLES:
            raise InputError(f"a method is one of {', '.join(TITLES)}, not {name!r}")
        if not has_pool and name not in _WITHOUT_POOL:
            raise InputError(f"the method {name!r} needs negatives")
    unfit = ["stored"] * (not stored) + [*HISTOGRAM_METHODS] * (descriptor is not None and not histograms)
    return [name for name in dict.fromkeys(asked) if name not in unfit]


def check_fitting(negatives: object, tune_on: object, rank: int | None) -> None:
    if negatives is None and (tune_on is not None or rank is not None):
        raise InputError("tuning and a rank need negatives")
    if rank is not None:
        check_whole(rank, "rank")


def encoder_for(method: str, rank: int | None = None) -> PoolEstimator | None:
    """Not yet fitted; None if the method learns nothing from the pool."""
    if method in KERNELS:
        return Slem(kernel=method, rank=rank)
    if method in ("svm", "svm2"):
        return ExemplarSvm(order=2 if method == "svm2" else 1)
    return Whitening() if method == "whitening" else None


def without_pool(method: str, descriptor: Descriptor | None) -> Similarity:
    """How "base", "bow" or "pyramid" compares two sets of rows."""
    if method == "pyramid":
        return intersection
    return functools.partial(
        cosine, columns=descriptor.bag_length if method == "bow" and descriptor else None
    )


def cosine(queries: Rows, database: Rows, *, columns: int | None = None) -> NDArray[np.float32]:
    return unit_rows(queries[:, :columns]) @ unit_rows(database[:, :columns]).T


def intersection(queries: Rows, database: Rows) -> NDArray[np.float64]:
    sides = (np.ascontiguousarray(rows, np.float32) for rows in (queries, database))
    return native.kernel_matrix(native.Kernel("intersection", 1.0), *sides)
