import numpy as np
import pytest

from slempose.errors import FormatError
from slempose.io.archive import Stored
from slempose.learning.boosting import WINDOW_RUN, BoostedTrees
from tests.reference import boosting as reference


def random_trees(rng, count, depth, features, thresholds):
    nodes = (count, 2**depth - 1)
    return BoostedTrees(
        rng.integers(features, size=nodes, dtype=np.int32),
        rng.choice(thresholds, nodes).astype(np.float32),
        rng.normal(size=(count, 2**depth)).astype(np.float32),
    )


def ring(rng, count):
    rows = rng.normal(128, 30, (count, 9)).clip(0, 255).astype(np.uint8)
    return rows, np.hypot(rows[:, 2] - 128.0, rows[:, 7] - 128.0) < 36


@pytest.mark.parametrize("depth", range(1, 7))
@pytest.mark.parametrize("count", [0, 1, 70])
def test_margins_match_walking_each_tree(rng, instruction_set, depth, count):
    trees = random_trees(rng, 7, depth, 11, np.arange(5))
    rows = rng.integers(5, size=(count, 11))
    np.testing.assert_allclose(trees.margins(rows), reference.margins(trees, rows), atol=1e-5)


@pytest.mark.parametrize("depth", range(1, 7))
def test_windows_match_gathered_rows(rng, instruction_set, depth):
    trees = random_trees(rng, 300, depth, 20, np.arange(256) + 0.5)
    trees.leaves[:] = rng.integers(100, 128, trees.leaves.shape) * rng.choice(
        [-1, 1], trees.leaves.shape, p=[0.02, 0.98]
    )
    values = rng.integers(256, size=900, dtype=np.uint8)
    offsets, starts = rng.integers(-200, 200, (2, 20)), rng.integers(200, 600, 7)
    rows = values[(starts[:, None] + np.arange(WINDOW_RUN)).reshape(-1, 1) + offsets[:, None]].reshape(-1, 20)
    np.testing.assert_array_equal(trees.window_margins(values, offsets, starts).ravel(), trees.margins(rows))


@pytest.mark.parametrize("start", [4, 100 - WINDOW_RUN - 4])
def test_windows_outside_the_values_are_refused(rng, start):
    with pytest.raises(ValueError, match="outside"):
        random_trees(rng, 2, 2, 2, [9.5]).window_margins(np.zeros(100, np.uint8), [-5, 5], [start])


@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize("depth", [1, 2, 3])
def test_fit_matches_exhaustive_search(rng, instruction_set, discrete, depth):
    rows = rng.integers(8, size=(300, 6)).astype(np.uint8)
    positive = rows[:, 0] * 1.0 * rows[:, 5] + rng.normal(0, 12, 300) > 12
    weights = rng.uniform(0.5, 2, 300)
    options = {"rounds": 4, "depth": depth, "discrete": discrete, "learning_rate": 0.7}
    trees = BoostedTrees.fit(rows, positive, weights=weights, **options)
    expected = reference.boosted_margins(rows, positive, weights, **options)
    np.testing.assert_allclose(trees.margins(rows), expected, atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"kept_weight": 0.9}, {"feature_share": 0.3}, {"discrete": True}])
def test_learns_a_ring(rng, options):
    trees = BoostedTrees.fit(*ring(rng, 3000), rounds=100, depth=2, **options)
    rows, positive = ring(rng, 2000)
    assert np.mean((trees.margins(rows) > 0) == positive) > 0.96


def test_floats_are_not_silently_cut_to_bytes():
    with pytest.raises(TypeError, match="bytes"):
        BoostedTrees.fit(np.array([[0.2], [0.7]]), [0, 1], rounds=1)


def test_threads_do_not_change_the_trees(rng, threads):
    rows, positive = ring(rng, 2500)
    margins = []
    for count in (1, 3):
        threads(count)
        margins.append(BoostedTrees.fit(rows, positive, rounds=9, depth=3, feature_share=0.8).margins(rows))
    np.testing.assert_array_equal(*margins)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"positive": [1, 1]}, "both positive and negative"),
        ({"positive": [0, 1, 1]}, "one label"),
        ({"weights": [2, -1]}, "weights"),
        ({"depth": 7}, "depth"),
        ({"rounds": 0}, "rounds"),
        ({"feature_share": 0}, "feature_share"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        BoostedTrees.fit(**{"rows": np.uint8([[0], [1]]), "positive": [0, 1], "rounds": 1} | change)


def test_stored_trees_may_only_test_known_features(rng):
    trees = random_trees(rng, 30, 2, 5, [0.5])
    np.testing.assert_array_equal(BoostedTrees.from_state(Stored(trees.state()), 5).leaves, trees.leaves)
    with pytest.raises(FormatError, match="'features' is out of range"):
        BoostedTrees.from_state(Stored(trees.state()), 4)
    with pytest.raises(ValueError, match="do not have"):
        trees.margins(np.zeros((3, 4)))


def test_stored_thresholds_must_suit_bytes(rng):
    with pytest.raises(FormatError, match="'thresholds' is out of range"):
        BoostedTrees.from_state(Stored(random_trees(rng, 30, 2, 5, [-0.5]).state()), 5)
