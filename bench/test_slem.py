"""SLEM's solvers beside the paper's routes, on synthetic unit vectors of 512 dimensions."""

import time

import numpy as np
import pytest
from scipy.linalg import cho_factor, cholesky
from scipy.linalg.blas import get_blas_funcs

import slempose as sp
from bench.harness import peak_megabytes

RIDGE = 1e-4
_FIT_15000 = """
import numpy as np, slempose
pool = np.random.default_rng(0).standard_normal((15_000, 512), np.float32)
slempose.Slem(kernel="poly").fit(pool)
"""


def pool_of(count, seed=0):
    """With a decaying spectrum, as descriptors have."""
    rows = np.random.default_rng(seed).standard_normal((count, 512), np.float32)
    rows *= np.arange(1, 513) ** -0.5
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def polynomial(products):
    values = products.astype(np.float64)
    values *= values + 1
    return values


def factor_covariance(b):
    b -= b.mean(axis=0)
    g = get_blas_funcs("syrk", [b])(1 / len(b), b, trans=1, lower=1).astype(np.float64, copy=False)
    g[np.diag_indices_from(g)] += RIDGE
    return cho_factor(g, lower=True, overwrite_a=True, check_finite=False)


def papers_full_rank(pool):
    """Factor K + epsilon I = B B^T, and then the covariance of B's rows."""
    k = polynomial(pool @ pool.T)
    k[np.diag_indices_from(k)] += 1e-4
    return factor_covariance(cholesky(k.T, lower=True, overwrite_a=True, check_finite=False))


def papers_low_rank(pool, rank, dtype):
    """Greedy pivots, one kernel column at a time."""
    b = np.empty((len(pool), rank), dtype, order="F")
    residuals = polynomial(np.einsum("ij,ij->i", pool, pool))
    for j in range(rank):
        pivot = residuals.argmax()
        b[:, j] = (polynomial(pool @ pool[pivot]) - b[:, :j] @ b[pivot, :j]) / np.sqrt(residuals[pivot])
        residuals -= b[:, j] ** 2
    return factor_covariance(b)


def test_full_rank_fit(compare):
    pool, slem = pool_of(6000), sp.Slem(gamma=1.0, ridge=RIDGE)
    # Half a kernel matrix and a Cholesky factor take n^2 d + n^3 / 3 operations.
    square = np.ones([round(((6000**2 * 512 + 6000**3 / 3) / 2) ** (1 / 3))] * 2, np.float32)
    peers = {
        "the paper's route in SciPy": lambda: papers_full_rank(pool),
        "one matrix product of as many operations": lambda: square @ square,
    }
    compare(lambda: slem.fit(pool), peers, rounds=3, at_least=6)


def test_two_threads_on_one_fit(compare):
    pool = pool_of(12_000)

    def fit(threads):
        sp.set_num_threads(threads)
        sp.Slem(gamma=1.0, ridge=RIDGE).fit(pool)

    compare(lambda: fit(2), {"one thread": lambda: fit(1)}, rounds=3, at_least=1.8)


def test_full_rank_memory(report):
    peak = peak_megabytes("-c", _FIT_15000)
    report(f"15,000 negatives, whole process ({peak:.0f} MB)", peak / 1800, "kernel matrices", at_most=1.3)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_low_rank_fit(compare, dtype):
    """Ours factors its pivots in float64, and on this pool passes the other rows through in float32."""
    pool, slem = pool_of(100_000), sp.Slem(gamma=1.0, ridge=RIDGE, rank=1024)
    peers = {f"greedy pivots in NumPy, {dtype}": lambda: papers_low_rank(pool, 1024, dtype)}
    compare(lambda: slem.fit(pool), peers, rounds=1, at_least=7)


def test_low_rank_growth(report):
    pool, seconds = pool_of(200_000), {}
    for count in (50_000, 200_000):
        started = time.process_time()
        sp.Slem(rank=1024).fit(pool[:count])
        seconds[count] = time.process_time() - started
    what = f"200,000 negatives ({seconds[200_000]:.1f} s) against 50,000"
    report(what, seconds[200_000] / seconds[50_000], "times the time", at_most=4.4)


def test_linear_encoding(compare):
    pool, rows = pool_of(6000), pool_of(256, seed=1)
    slem, svm = sp.Slem(kernel="linear").fit(pool), sp.ExemplarSvm().fit(pool)
    # A smaller ridge leaves fewer negatives inside the margin, and only those cost much.
    loose = sp.ExemplarSvm(ridge=svm.ridge_ / 10).fit(pool)
    peers = {
        "our exemplar SVM": lambda: svm.transform(rows),
        "a tenth of its ridge": lambda: loose.transform(rows),
    }
    compare(lambda: slem.transform(rows), peers, rounds=3, at_least=500)
