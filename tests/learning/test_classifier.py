import numpy as np
import pytest

from slempose import InputError, _core
from slempose.learning import BoostedClassifier
from tests.reference import boosting as reference


def ring(rng, count):
    rows = rng.normal(size=(count, 4))
    return rows, np.hypot(rows[:, 0], rows[:, 3]) < 1.2


def test_bins_match_a_search(rng):
    cuts = np.sort(rng.integers(-90, 90, (3, _core.boosting.CUTS))).astype(float)
    cuts[1, 40:] = np.inf
    rows = rng.integers(-99, 99, (300, 3))
    expected = [np.searchsorted(own, column) for own, column in zip(cuts, rows.T, strict=True)]
    np.testing.assert_array_equal(_core.boosting.to_bins(rows, cuts).T, expected)


def test_matches_exhaustive_search(rng):
    rows = rng.integers(8, size=(400, 4))
    positive, weights = rows[:, 0] * rows[:, 3] + rng.normal(0, 12, 400) > 12, rng.uniform(0.5, 2, 400)
    options = {"rounds": 3, "depth": 2, "learning_rate": 0.7}
    found = BoostedClassifier(**options).fit(np.exp(rows) - 50, positive, weights)
    expected = reference.boosted_margins(rows, positive, weights, discrete=False, **options)
    np.testing.assert_allclose(found.decision_function(np.exp(rows) - 50), 2 * expected, atol=1e-4)


@pytest.mark.parametrize(("scale", "mean"), [(1, 0), (1e-30, 0), (1e300, 0), (1, 1e12)])
def test_learns_a_ring_at_any_scale(rng, scale, mean):
    (rows, inside), (others, expected) = ring(rng, 2000), ring(rng, 1000)
    classifier = BoostedClassifier().fit(scale * rows + mean, np.where(inside, "in", "out"))
    assert classifier.score(scale * others + mean, np.where(expected, "in", "out")) > 0.96


def test_a_repeated_value_is_told_from_both_its_neighbours(rng):
    rows = np.where(rng.random((3000, 1)) < 0.5, 0, rng.normal(size=(3000, 1)))
    assert BoostedClassifier(10).fit(rows, rows[:, 0] == 0).score(rows, rows[:, 0] == 0) == 1


def test_a_few_rows_and_several_classes_are_enough():
    classifier = BoostedClassifier().fit([[0.1], [0.2], [0.7]], [7, 3, 5])
    assert classifier.predict([[0], [0.3], [0.5]]).tolist() == [7, 3, 5]
    np.testing.assert_allclose(classifier.predict_proba([[0.3]]), [[1, 0, 0]], atol=1e-3)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_accepts_it():
    checks = pytest.importorskip("sklearn.utils.estimator_checks")
    silent = {"check_supervised_y_2d": "a column of classes is taken without a warning"}
    checks.check_estimator(BoostedClassifier(rounds=20), expected_failed_checks=silent)


@pytest.mark.parametrize(
    ("options", "rows", "labels", "cause"),
    [
        ({}, [[0], [np.nan]], [0, 1], r"nan at \(1, 0\)"),
        ({}, [0, 1], [0, 1], "Reshape"),
        ({}, [[0], [1]], [0, 1, 1], "each of the 2 rows"),
        ({}, [[0], [1]], [1, 1], "two or more classes"),
        ({}, [[0], [1]], [0.2, 1], "continuous"),
        ({}, [[0], [1]], ["bond", None], "none missing"),
        ({"depth": 7}, [[0], [1]], [0, 1], "depth"),
        ({"rounds": 10**9}, [[0], [1]], [0, 1], "rounds"),
        ({"learning_rate": 0}, [[0], [1]], [0, 1], "learning_rate"),
    ],
)
def test_bad_input_is_named(options, rows, labels, cause):
    with pytest.raises(InputError, match=cause):
        BoostedClassifier(**options).fit(rows, labels)
