import numpy as np
import pytest

from slempose._core import search
from tests.reference import search as reference


def whole_numbers(rng, *shape):
    """Their sums are exact in any order, so ties are many and real."""
    return rng.integers(-3, 4, shape).astype(np.float32)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_ranking_equals_sorting_with_ties_to_the_lowest_row(rng, instruction_set, dtype):
    for count, rows, width, k in [
        (1, 1, 1, 3),
        (3, 97, 7, 5),
        (7, 300, 33, 300),
        (8, 95, 257, 4),
        (37, 200, 16, 9),
    ]:
        queries, vectors = whole_numbers(rng, count, width), whole_numbers(rng, rows, width).astype(dtype)
        live = (rng.random(rows) < 0.8).astype(np.uint8)
        expected = reference.scores(queries, vectors)
        found, scores = search.top_k(queries, vectors, live, k)
        np.testing.assert_array_equal(found, reference.top_k(expected, live, k))
        np.testing.assert_array_equal(
            scores, np.where(found < 0, -np.inf, np.take_along_axis(expected, found, 1))
        )


@pytest.mark.parametrize("precision", [np.float32, np.float64])
@pytest.mark.parametrize("kernel", ["poly", "gaussian", "intersection"])
def test_kernel_scores(rng, instruction_set, kernel, precision):
    for count in (2, 19):
        queries, vectors = rng.random((count, 21), np.float32), rng.random((130, 21), np.float32)
        options = {
            "kernel": kernel,
            "gamma": 0.3,
            "query_terms": rng.normal(size=(count, 11)),
            "terms": rng.normal(size=(130, 11)).astype(precision),
            "scales": np.column_stack([rng.random(130) + 1, np.square(vectors).sum(axis=1)]).astype(
                np.float32
            ),
        }
        expected = reference.scores(queries, vectors, **options)
        found, scores = search.top_k(queries, vectors, np.ones(130, np.uint8), 6, **options)
        np.testing.assert_array_equal(found, reference.top_k(expected, True, 6))
        np.testing.assert_allclose(scores, np.take_along_axis(expected, found, 1), rtol=1e-5)


def test_only_live_candidates_are_ranked(rng):
    queries, vectors = whole_numbers(rng, 4, 9), whole_numbers(rng, 400, 9)
    live = (rng.random(400) < 0.7).astype(np.uint8)
    candidates = np.array([[*rng.permutation(400)[:150], -1] for _ in queries])
    allowed = np.array([np.isin(np.arange(400), row) for row in candidates]) & (live > 0)
    found = search.top_k(queries, vectors, live, 20, candidates=candidates)[0]
    np.testing.assert_array_equal(found, reference.top_k(reference.scores(queries, vectors), allowed, 20))


def test_every_finite_half_is_read_exactly(instruction_set):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    vectors = np.zeros((np.isfinite(halves).sum(), 9), np.float16)
    for column in (0, 8):
        vectors[:, column] = halves[np.isfinite(halves)]
        query = np.eye(9, dtype=np.float32)[[column]]
        found, scores = search.top_k(query, vectors, np.ones(len(vectors), np.uint8), len(vectors))
        np.testing.assert_array_equal(scores[0], vectors[found[0], column])


def test_threads_do_not_change_the_result(rng, threads):
    queries, vectors = rng.random((20, 300), np.float32), rng.random((9000, 300), np.float32)
    vectors[4500:] = vectors[:4500]
    results = []
    for count in (1, 3):
        threads(count)
        results.append(search.top_k(queries, vectors, np.ones(9000, np.uint8), 8))
    np.testing.assert_array_equal(*results)
    np.testing.assert_array_equal(results[0][0][:, 1::2], results[0][0][:, ::2] + 4500)


@pytest.mark.parametrize(
    "wrong",
    [
        {"queries": np.zeros((2, 5), np.float32)},
        {"vectors": np.zeros((6, 4))},
        {"vectors": np.zeros((6, 8), np.float32)[:, ::2]},
        {"vectors": np.zeros((6, 4), ">f4")},
        {"live": np.ones(5, np.uint8)},
        {"k": 0},
        {"kernel": "poly"},
        {"terms": np.zeros((6, 3), np.float32)},
        {"candidates": np.array([[0], [6]])},
        {"candidates": np.array([[0]])},
    ],
)
def test_mismatched_arrays_are_refused(wrong):
    sound = {"queries": np.zeros((2, 4), np.float32), "vectors": np.zeros((6, 4), np.float32)}
    with pytest.raises(ValueError):
        search.top_k(**sound | {"live": np.ones(6, np.uint8), "k": 1} | wrong)
