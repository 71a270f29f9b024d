import numpy as np
import pytest

from slempose import InputError, SlemposeWarning
from slempose._core import slem as native
from slempose.retrieval.slem import Slem
from slempose.retrieval.solvers import full_rank, moments
from slempose.retrieval.solvers.moments import Moments
from tests.reference import slem as reference

KERNELS = ["linear", "poly", "gaussian", "intersection"]


def awkward(case, rng):
    pool, exemplars = rng.random((40, 9)), rng.random((5, 9))
    return {
        "ordinary": (pool, exemplars),
        "duplicates": (np.repeat(pool[:8], 5, axis=0), exemplars),
        "fewer rows than dimensions": (pool[:6], exemplars),
        "one row": (pool[:1], exemplars),
        "identical rows": (np.repeat(pool[:1], 12, axis=0), exemplars),
        "exemplar in the pool": (pool, np.vstack([pool[:3], exemplars[:2]])),
    }[case]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 1, 1), (7, 50, 13), (52, 4, 2061)])
def test_kernel_matches_its_formula(kernel, dtype, shape, rng, instruction_set):
    x, y = ((rng.random((count, shape[2])) / np.sqrt(shape[2])).astype(dtype) for count in shape[:2])
    ours = native.Kernel(kernel, 0.7)
    tolerance = 100 * np.finfo(dtype).eps
    expected = reference.kernel_matrix(kernel, 0.7, x, y)
    np.testing.assert_allclose(native.kernel_matrix(ours, x, y), expected, rtol=tolerance)
    diagonal = reference.kernel_matrix(kernel, 0.7, x[:5], x[:5]).diagonal()
    np.testing.assert_allclose(native.kernel_diagonal(ours, x[:5]), diagonal, rtol=tolerance)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("rank", [None, 40])
@pytest.mark.parametrize(
    "case",
    [
        "ordinary",
        "duplicates",
        "fewer rows than dimensions",
        "one row",
        "identical rows",
        "exemplar in the pool",
    ],
)
def test_scores_are_those_of_a_direct_least_squares_solve(kernel, rank, case, rng):
    pool, exemplars = awkward(case, rng)
    slem = Slem(kernel=kernel, gamma=0.6, ridge=1e-3, rank=rank).fit(pool)
    expected = reference.similarity(kernel, 0.6, 1e-3, pool, exemplars)
    np.testing.assert_allclose(slem.similarity(exemplars, exemplars), expected, atol=2e-6)
    np.testing.assert_allclose(slem.similarity(exemplars[:2], exemplars), expected[:2], atol=2e-6)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("rank", [None, 40])
@pytest.mark.parametrize("ridge", [1e-7, 1e-4, 0.05])
def test_single_precision_rows_in_the_pool_survive_any_ridge(kernel, rank, ridge, rng):
    pool = rng.random((40, 50), np.float32) / 4
    exemplars = np.vstack([pool[:3], rng.random((2, 50), np.float32) / 4])
    slem = Slem(kernel=kernel, gamma=1, ridge=ridge, rank=rank).fit(pool)
    expected = reference.similarity(kernel, 1, ridge, pool, exemplars)
    np.testing.assert_allclose(slem.similarity(exemplars, exemplars), expected, atol=1e-3)


@pytest.mark.parametrize("kernel", ["linear", "gaussian"])
@pytest.mark.parametrize(("count", "rank"), [(120, None), (120, 5), (5, None)])
@pytest.mark.parametrize(("dtype", "shift"), [("f8", 2e6), ("f8", -(2.0**36)), ("f4", 4096), ("i8", 10**9)])
@pytest.mark.parametrize("columns", [0, slice(None)], ids=["one column", "all"])
def test_linear_and_gaussian_scores_ignore_a_shift(kernel, count, rank, dtype, shift, columns, rng):
    rows = rng.integers(0, 64, (count + 6, 8)).astype(dtype)
    near = Slem(kernel=kernel, rank=rank).fit(rows[6:])
    expected = near.similarity(rows[:9], rows[:9])
    rows[:, columns] += shift
    far = Slem(kernel=kernel, rank=rank).fit(rows[6:])
    assert far.ridge_ == pytest.approx(near.ridge_)
    np.testing.assert_allclose(far.similarity(rows[:9], rows[:9]), expected, atol=1e-3)


def test_double_precision_queries_keep_their_digits_beside_a_single_precision_pool(rng):
    pool, x = rng.integers(0, 64, (50, 8)).astype("f4"), 64 * rng.random((4, 8))
    near, far = (Slem(kernel="linear").fit(pool + shift).transform(x + shift) for shift in (0, 2**22))
    np.testing.assert_allclose(far, near, atol=1e-5)


@pytest.mark.parametrize("rank", [None, 30])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("mean", [0, 10, 1e2, 1e3, 1e4, 1e5, 1e6])
def test_polynomial_scores_at_a_large_mean_are_right_or_refused(rank, dtype, mean, rng):
    rows = (mean + rng.normal(size=(905, 3))).astype(dtype)
    try:
        slem = Slem(rank=rank).fit(rows[5:])
        scores = slem.similarity(rows[:8], rows[:8])
    except InputError as error:
        assert mean > 100 and "subtract the pool's mean" in str(error)
        return
    # The features less those of the point (mean, mean, mean), written so that nothing cancels.
    u = rows.astype(float) - mean
    squares = u[:, :, None] * u[:, None] + mean * (u[:, :, None] + u[:, None])
    features = np.hstack([u, np.sqrt(slem.gamma_) * squares.reshape(len(u), -1)])
    w = reference.machines(features[:8], features[5:], slem.ridge_)
    np.testing.assert_allclose(scores, w @ w.T, atol=2e-3)


def laplacian(rows, others):
    return np.exp(-np.abs(rows[:, None] - others).sum(axis=2))


@pytest.mark.parametrize("rank", [None, 450])
def test_a_kernel_function_gives_the_scores_of_a_direct_solve(rank, rng, threads):
    threads(2)
    pool, x = rng.random((400, 4), np.float32), rng.random((3, 4))
    slem = Slem(kernel=laplacian, rank=rank).fit(pool)
    expected = reference.similarity(laplacian, None, slem.ridge_, pool, x)
    np.testing.assert_allclose(slem.similarity(x, x), expected, atol=1e-5)
    assert slem.similarity(x[:0], x).shape == (0, 3)


@pytest.mark.parametrize("rank", [None, 12])
def test_a_function_equals_the_kernel_that_it_spells_out(rank, rng):
    def scribbling(rows, others):
        values = reference.kernel_matrix("gaussian", 2, rows, others)
        rows[:] = others[:] = 0
        return values

    pool, x = rng.random((2, 90, 5))
    built_in, own = (
        Slem(kernel=kernel, gamma=2, ridge=0.01, rank=rank).fit(pool[:60]).partial_fit(pool[60:])
        for kernel in ("gaussian", scribbling)
    )
    np.testing.assert_allclose(own.similarity(x, x), built_in.similarity(x, x), atol=1e-6)


def test_a_machine_with_a_function_is_not_saved(rng, tmp_path):
    with pytest.raises(InputError, match="kernel is a function cannot be saved"):
        Slem(kernel=laplacian).fit(rng.random((9, 2))).save(tmp_path / "pool.slem")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("function", "error", "cause"),
    [
        (lambda x, y: (x * y).sum(), InputError, r"must give a matrix.*\(20, 20\)"),
        (lambda x, y: x @ y.T * np.nan, InputError, "NaN"),
        (lambda x, y: x @ y.T + x[:, :1], InputError, "symmetric"),
        (lambda x, y: 1 - laplacian(x, y), InputError, "not a distance"),
        (lambda x, y: 1 / 0, ZeroDivisionError, "division"),
    ],
)
def test_a_function_that_is_no_kernel_is_refused(function, error, cause, rng):
    with pytest.raises(error, match=cause):
        Slem(kernel=function).fit(rng.random((20, 3)))


@pytest.mark.parametrize("shape", [(60, 10), (10, 60), (420, 400), (400, 420)])
def test_linear_machines_are_the_least_squares_weights_in_both_forms(shape, rng):
    pool, exemplars = rng.normal(1, size=shape), rng.normal(1, size=(2, shape[1]))
    machines = Slem(kernel="linear", ridge=0.01).fit(pool).transform(exemplars)
    np.testing.assert_allclose(machines, reference.machines(exemplars, pool, 0.01), atol=1e-6)


def test_a_pool_of_several_panels_matches_the_closed_form(rng, threads):
    pool, x = rng.random((801, 6)), rng.random((4, 6))
    features = [np.hstack([r, np.einsum("ni,nj->nij", r, r).reshape(len(r), -1)]) for r in (pool, x)]
    w = reference.machines(features[1], features[0], 1e-3)
    for count, rank in [(1, None), (3, None), (3, 100)]:
        threads(count)
        slem = Slem(kernel="poly", gamma=1, ridge=1e-3, rank=rank).fit(pool)
        np.testing.assert_allclose(slem.similarity(x, x), w @ w.T, atol=1e-6)


@pytest.mark.parametrize("kernel", ["poly", "gaussian", "intersection"])
@pytest.mark.parametrize("scale", [1e-4, 1e12])
def test_a_factor_in_single_precision_gives_the_scores_of_one_in_double(kernel, scale, rng):
    rows = (scale * np.abs(rng.normal(size=(900, 128))) ** 3).astype(np.float32)
    single, double = (Slem(kernel=kernel).fit(rows[10:].astype(dtype)) for dtype in ("f4", "f8"))
    assert (single.solver.basis.dtype, double.solver.basis.dtype) == ("f4", "f8")
    x = rows[:20]
    np.testing.assert_allclose(single.similarity(x, x), double.similarity(x, x), atol=2e-5)


@pytest.mark.parametrize("kernel", KERNELS)
def test_low_rank_approaches_full_rank(kernel, rng):
    pool, x = rng.random((300, 24)) * 0.8 ** np.arange(24), rng.random((20, 24)) * 0.8 ** np.arange(24)
    full = Slem(kernel=kernel).fit(pool).similarity(x, x)
    ranks = [2, 8, 24] if kernel == "linear" else [8, 150, 300]
    errors = [np.abs(Slem(kernel=kernel, rank=r).fit(pool).similarity(x, x) - full).max() for r in ranks]
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < 1e-5


def test_pivots_reproduce_their_own_kernel_and_stop_at_the_true_rank(rng):
    rows = rng.normal(size=(500, 4))
    chosen, triangle = native.choose_pivots(native.Kernel("poly", 1), rows, 200, 1e-9, 0)
    assert len(set(chosen)) == len(chosen) == 4 + 10
    expected = reference.kernel_matrix("poly", 1, rows[chosen], rows[chosen])
    np.testing.assert_allclose(triangle @ triangle.T, expected, atol=1e-9)


def test_a_pool_larger_than_the_pivot_candidates_is_used_whole(rng):
    pool, x = rng.random((9000, 3)), rng.random((3, 3))
    features = [np.hstack([r, np.einsum("ni,nj->nij", r, r).reshape(len(r), -1)]) for r in (pool, x)]
    w = reference.machines(features[1], features[0], 1e-3)
    slem = Slem(kernel="poly", gamma=1, ridge=1e-3, rank=16).fit(pool)
    np.testing.assert_allclose(slem.similarity(x, x), w @ w.T, atol=1e-6)


@pytest.mark.parametrize(("clusters", "leading"), [(1, 128), (200, 256)])
@pytest.mark.parametrize("kernel", ["poly", "gaussian"])
def test_solving_the_sums_is_as_good_as_solving_each_row(kernel, clusters, leading, rng):
    centres = rng.normal(size=(clusters, 200)) * (clusters > 1)
    rows = (centres[rng.integers(clusters, size=1800)] + 0.13 * rng.normal(size=(1800, 200))).astype("f4")
    slem = Slem(kernel=kernel, rank=400).fit(rows[50:])
    pivots, scores = slem.solver.pivots, slem.similarity(rows[:50], rows[:50])
    assert (pivots.rows.dtype, pivots._leading()) == (np.float32, leading)
    slem.fit_summary(Moments.of(pivots.coordinates(rows[50:].astype(np.float64))))
    np.testing.assert_allclose(scores, slem.similarity(rows[:50], rows[:50]), atol=1e-5)


@pytest.mark.parametrize("rank", [None, 4])
def test_a_pool_of_zeros_leaves_the_kernel_as_it_is(rank, rng):
    x = rng.random((3, 5))
    values = reference.kernel_matrix("poly", 1, x, x)
    scores = Slem(rank=rank).fit(np.zeros((6, 5))).similarity(x, x)
    np.testing.assert_allclose(scores, values / np.sqrt(np.outer(*[values.diagonal()] * 2)), atol=1e-6)


def test_a_row_that_is_the_whole_pool_scores_zero_with_a_warning():
    rows = np.array([[1.0, 2.0], [3.0, 1.0]])
    with pytest.warns(SlemposeWarning, match="1 rows cannot be told from the pool"):
        scores = Slem().fit(rows[:1]).similarity(rows, rows)
    np.testing.assert_allclose(scores, [[0, 0], [0, 1]], atol=1e-6)


@pytest.mark.parametrize("sizes", [(3, 4), (3, 30), (30, 3), (30, 30), (1,) * 14])
def test_moments_merge(sizes, rng):
    rows = rng.normal(1e4, size=(sum(sizes), 10))
    first, *rest = map(Moments.of, np.split(rows, np.cumsum(sizes)[:-1]))
    merged = sum(rest, first)
    np.testing.assert_allclose(merged.mean, rows.mean(axis=0))
    np.testing.assert_allclose(merged.scatter / merged.count, np.cov(rows.T, bias=True), atol=1e-9)
    assert merged.spread == pytest.approx(merged.scatter.trace())


@pytest.mark.parametrize("shape", [(200, 90), (90, 200)])
@pytest.mark.parametrize("exact_limit", [0, 1000])
def test_principal_components(shape, exact_limit, rng, monkeypatch):
    monkeypatch.setattr(moments, "_EXACT_EIGEN_LIMIT", exact_limit)
    rows = rng.normal(size=shape) * 0.9 ** np.arange(shape[1])
    variances, axes = Moments.of(rows).principal(5)
    _, singular, expected = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(variances, singular[:5] ** 2 / len(rows))
    np.testing.assert_allclose(np.abs(axes @ expected[:5].T), np.eye(5), atol=1e-6)


def test_a_pool_too_large_for_full_rank_is_told_the_rank_to_use(monkeypatch):
    with pytest.raises(InputError, match=r"2,000,000 negatives needs \d+.* GB.*use rank=2048"):
        Slem().fit(np.broadcast_to(np.float32(1), (2_000_000, 2)))
    monkeypatch.setattr(full_rank, "available_memory", lambda: 20_000_000)
    with pytest.raises(InputError, match="use rank=256"):
        Slem().fit(np.ones((3000, 2)))


def test_the_core_refuses_arrays_that_do_not_fit_together():
    kernel, rows = native.Kernel("poly", 1), np.ones((4, 3))
    means, factor = native.fit_full_rank(kernel, rows, 1.0)
    for call in [
        lambda: native.kernel_matrix(kernel, rows, rows[:, :2]),
        lambda: native.encode_full_rank(kernel, rows, 1.0, means[:3], factor, rows),
        lambda: native.encode_full_rank(kernel, rows, 1.0, means, factor[:-1], rows),
        lambda: native.encode_linear(rows, False, np.ones(3), rows),
        lambda: native.solve_primal(rows, 1.0),
        lambda: native.solve_primal(-np.eye(3), 0.5),
        lambda: native.low_rank_coordinates(kernel, rows, np.eye(3), rows),
        lambda: native.low_rank_coordinates(kernel, rows, np.eye(4, 5), rows),
        lambda: native.encode_low_rank(rows, np.ones(3), np.eye(2)),
        lambda: native.scatter(rows, np.ones(2)),
    ]:
        with pytest.raises(ValueError):
            call()
