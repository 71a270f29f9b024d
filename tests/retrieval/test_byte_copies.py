import numpy as np
import pytest

from slempose import _core
from slempose._core import search
from slempose.retrieval.byte_copies import ByteCopies, make_tiles

KINDS = {
    "ordinary": lambda rng, shape: rng.normal(size=shape),
    "ties": lambda rng, shape: rng.integers(-1, 2, shape),
    "all at the limit": lambda rng, shape: np.where(rng.random(shape) < 0.97, 1, -1),
    "near copies": lambda rng, shape: 1 + 1e-6 * rng.normal(size=shape),
    "one large column": lambda rng, shape: rng.normal(size=shape) + 300 * (np.arange(shape[1]) == 0),
    "any lengths": lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.uniform(-25, 17, (shape[0], 1)),
    "zeros and NaN": lambda rng, shape: rng.normal(size=shape) * rng.choice([1, 1, 0, np.nan], (shape[0], 1)),
}


def assert_same(queries, vectors, live, k, tiles):
    filtered = search.top_k(queries, vectors, live, k, byte_copies=tiles)
    for ours, plain in zip(filtered, search.top_k(queries, vectors, live, k), strict=True):
        np.testing.assert_array_equal(ours, plain)


@pytest.mark.parametrize("kind", KINDS)
def test_the_copies_change_no_row_and_no_score(kind, rng, instruction_set, threads):
    threads(3)
    for count, rows, width in [(1, 30_000, 3), (6, 9000, 70), (19, 2500, 300), (40, 1200, 513)]:
        queries, vectors = (KINDS[kind](rng, (n, width)).astype(np.float32) for n in (count, rows))
        live = (rng.random(rows) < 0.8).astype(np.uint8)
        assert_same(queries, vectors, live, 5, make_tiles(vectors))


def test_rows_whose_rounding_all_goes_against_the_query_are_found(instruction_set):
    """The best row's copy is zero wherever the query is not, so only the bound can save it."""
    vectors = np.zeros((4000, 256), np.float32)
    vectors[:, 1:], vectors[-1, 0], vectors[-1, 1:] = 0.48, 127, 0.49
    query = np.r_[0, np.ones(255)].astype(np.float32)[None]
    live = np.ones(len(vectors), np.uint8)
    assert search.top_k(query, vectors, live, 1, byte_copies=make_tiles(vectors))[0] == 3999
    # And the same for the query's rounding.
    vectors[:, 0], vectors[-1, 1:], query[0, 0], query[0, 1:] = 0, 0.4801, 63, 0.49
    assert search.top_k(query, vectors, live, 1, byte_copies=make_tiles(vectors))[0] == 3999


def test_dismissed_rows_are_never_read(rng, instruction_set):
    vectors, live = rng.normal(size=(8000, 128)).astype(np.float32), np.ones(8000, np.uint8)
    query, tiles = vectors[:1].copy(), make_tiles(vectors)
    vectors[4000:] = 2 * query
    assert search.top_k(query, vectors, live, 1, byte_copies=tiles)[0] == 0


@pytest.mark.parametrize("copied", [0, 1000, 5000])
def test_the_copies_may_be_of_fewer_rows_or_of_more(copied, rng):
    vectors, queries = rng.normal(size=(5000, 200)).astype(np.float16), rng.normal(size=(9, 200)).astype("f4")
    assert_same(queries, vectors[:3001], np.ones(3001, np.uint8), 4, make_tiles(vectors[:copied]))


def test_copies_of_another_width_are_refused():
    vectors = np.ones((32, 40), np.float32)
    with pytest.raises(ValueError, match="do not match"):
        search.top_k(
            vectors, vectors, np.ones(32, np.uint8), 1, byte_copies=make_tiles(vectors[:, :8].copy())
        )


@pytest.mark.skipif(_core.widest_lanes() < 8, reason="the copies are used only with AVX2")
def test_copies_are_made_once_they_pay_and_again_when_many_rows_are_new():
    vectors, copies = np.ones((80_000, 64), np.float16), ByteCopies()
    made = [copies.for_scan(vectors[:66_000], 1, 10) for _ in range(3)]
    assert made[0] is None and len(made[2]) == 66_000 // 16
    assert copies.for_scan(vectors[:70_000], 300, 10) is made[2]
    assert len(copies.for_scan(vectors, 300, 10)) == 80_000 // 16
    assert copies.for_scan(vectors, 300, 5000) is None
