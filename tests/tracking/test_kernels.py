import itertools

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from slempose._core import tracking
from tests.reference import tracking as reference


def test_pose_distances(rng):
    order = [0, 2, 1, 4, 3]
    first, second = ((rng.normal(size=(n, 5, 2)), rng.random((n, 5))) for n in (3, 4))
    first[0][0, 1] = second[0][1, 3] = np.nan
    second[1][2] = 0
    expected = [
        [reference.pose_distance(*a, *b, order) for b in zip(*second, strict=True)]
        for a in zip(*first, strict=True)
    ]
    np.testing.assert_allclose(tracking.pose_distances(*first, *second, order), expected)


def total(gains, matched):
    taken = matched[matched >= 0]
    assert len(set(taken)) == len(taken)
    assert (gains[matched >= 0, taken] > 0).all()
    return gains[matched >= 0, taken].sum()


@pytest.mark.parametrize("shape", [(0, 2), (2, 0), (1, 1), (3, 3), (2, 5), (4, 2)])
def test_the_best_matching(rng, shape):
    for _ in range(10):
        gains = np.where(rng.random(shape) < 0.2, -np.inf, rng.integers(-2, 5, shape))
        assert total(gains, tracking.best_matching(gains)) == reference.best_total_gain(gains)


def test_a_crowd_is_matched_as_scipy_matches_it(rng):
    gains = rng.random((60, 45))
    best = gains[linear_sum_assignment(gains, maximize=True)].sum()
    assert total(gains, tracking.best_matching(gains)) == pytest.approx(best)


def test_the_filter(rng):
    points, confidence = 50 * rng.normal(size=(30, 3, 2)), rng.uniform(0.05, 1, (30, 3))
    seconds, settings = rng.uniform(0, 0.1, 30), (80, 0.02, 1.5, 0.7, 0.3)
    points[9, 2] = np.nan
    states, path = np.full((3, tracking.FILTER_COLUMNS), np.nan), []
    for each in zip(points, confidence, seconds, strict=True):
        tracking.filter_joints(states, *each, *settings)
        path.append(states[:, :2].copy())
    assert np.isnan(path[9][2]).all()
    for joint, start in enumerate([0, 0, 10]):
        seen = points[start:, joint], confidence[start:, joint], seconds[start:]
        np.testing.assert_allclose(np.array(path)[start:, joint], reference.filtered_joint(*seen, *settings))


@pytest.mark.parametrize("frames", [1, 2, 7])
def test_exchanged_sides(rng, frames):
    for _ in range(10):
        spans, weights = rng.normal(size=(frames, 3, 2)), rng.random((frames, 3))
        spans[0, 0] = np.nan
        arguments = spans, weights, 0.3, 0.05
        choices = itertools.product([False, True], repeat=frames)
        least = min(reference.cost_of_sides(choice, *arguments) for choice in choices)
        assert reference.cost_of_sides(tracking.exchanged_sides(*arguments), *arguments) == pytest.approx(
            least
        )


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="gain"):
        tracking.best_matching([[np.nan]])
    with pytest.raises(ValueError, match="twin"):
        tracking.pose_distances(*[np.ones((1, 1, 2)), np.ones((1, 1))] * 2, [1])
    with pytest.raises(ValueError, match="state"):
        tracking.filter_joints(np.zeros((1, 2)), np.ones((1, 2)), np.ones(1), 1, 1, 1, 1, 1, 1)
    with pytest.raises(ValueError, match="weight"):
        tracking.exchanged_sides(np.ones((2, 1, 2)), np.ones((3, 1)), 0, 0)
