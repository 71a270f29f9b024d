from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp

from slempose import InputError, _core
from slempose.inference import (
    Edge,
    NoAllowedPoseError,
    distance_transform,
    max_product,
    max_product_on_lists,
    sum_product,
)
from tests.inference.models import random_model
from tests.reference import dense as reference

SMALL = [(1, (2, 3, 2)), (2, (1, 1, 1)), (3, (3, 3, 4)), (4, (2, 2, 3)), (6, (2, 1, 3))]
WIDE = [(2, (2, 19, 17)), (2, (1, 5, 70)), (2, (1, 41, 8))]


@pytest.mark.parametrize(("parts", "shape"), SMALL + WIDE)
@pytest.mark.parametrize(("stiffness", "pruned"), [(1e-3, 0), (0.1, 0.3), (1, 0), (1, 0.97), (200, 0.9)])
def test_inference_matches_enumeration(instruction_set, parts, shape, stiffness, pruned):
    for seed in range(2):
        model = random_model(seed, parts, shape, stiffness=stiffness, pruned=pruned)
        poses = reference.every_pose(*model)

        best = max_product(*model, max_marginals=True)
        chosen = poses[tuple(np.ravel_multi_index(best.states.T, shape))]
        np.testing.assert_allclose([best.score, chosen], poses.max(), rtol=1e-5, atol=1e-4)
        expected = reference.max_marginals(poses)
        np.testing.assert_allclose(best.max_marginals.reshape(parts, -1), expected, rtol=1e-5, atol=1e-4)

        summed = sum_product(*model)
        assert summed.log_partition == pytest.approx(logsumexp(poses), rel=1e-6, abs=1e-5)
        np.testing.assert_allclose(
            summed.probabilities.reshape(parts, -1), reference.marginals(poses), atol=1e-5
        )


@pytest.mark.parametrize("shape", [(5, 8, 16), (3, 40, 8), (4, 9, 21)])
@pytest.mark.parametrize("stiffness", [1e-5, 0.02, 3])
def test_bounds_skip_nothing_that_matters_in_larger_trees(instruction_set, rng, shape, stiffness):
    scores, parents, edges = random_model(shape[0], 7, shape, stiffness=stiffness, spread=1, pruned=0)
    # Slopes, unequal types and tables without holes are what let the bounds bite.
    scores += rng.normal(0, 4, (7, shape[0], 1, 1)) + rng.normal(0, 0.3, (7, 1, 1, 1)) * np.arange(shape[2])
    edges = [edge and replace(edge, type_scores=rng.normal(size=shape[:1] * 2)) for edge in edges]
    pairs = [edge and reference.pair_scores(edge, shape) for edge in edges]
    expected = max_product_on_lists(scores.reshape(7, -1), parents, pairs, max_marginals=True).max_marginals
    found = max_product(scores, parents, edges, max_marginals=True).max_marginals
    np.testing.assert_allclose(found.reshape(7, -1), expected, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (7, 12), (3, 140), (33, 20)])
@pytest.mark.parametrize("pruned", [0, 0.8])
def test_distance_transform_matches_brute_force_and_breaks_ties_low(rng, instruction_set, shape, pruned):
    scores = np.where(rng.random(shape) < pruned, -np.inf, rng.integers(0, 6, shape))
    scores[-1, -1] = 1
    spring = {"stiffness": (0.5, 2), "rest": (1.5, -2)}
    totals = scores.ravel() + reference.pair_scores(Edge(**spring), (1, *shape))
    result = distance_transform(scores, **spring)
    np.testing.assert_array_equal(result.best.ravel(), totals.max(1))
    np.testing.assert_array_equal(result.source.ravel(), totals.argmax(1))


@pytest.mark.parametrize(
    "spring", [{"stiffness": 0}, {"stiffness": 1e300}, {"rest": np.nan}, {"rest": [1, 2, 3]}]
)
def test_distance_transform_names_a_bad_spring(spring):
    with pytest.raises(InputError, match=next(iter(spring))):
        distance_transform(np.zeros((3, 4)), **spring)


def test_distance_transform_of_nothing():
    result = distance_transform(np.full((3, 4), -np.inf))
    assert np.isneginf(result.best).all()
    assert (result.source == -1).all()


@pytest.mark.parametrize("stiffness", [1e-4, 0.05, 5])
def test_messages_match_the_transform_on_a_large_grid(rng, instruction_set, stiffness):
    child = rng.normal(size=(203, 150)).cumsum(0).cumsum(1) / 20
    child[40:120, :90] = -np.inf
    spring = {"stiffness": stiffness, "rest": (-21.3, 12.5)}
    scores = np.stack([np.zeros_like(child), child])[:, None]
    message = max_product(scores, [-1, 0], [None, Edge(**spring)], max_marginals=True).max_marginals[0, 0]
    np.testing.assert_allclose(message, distance_transform(child, **spring).best, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("shape", [(900, 18), (18, 900)])
@pytest.mark.parametrize("stiffness", [1e-6, 0.1])
def test_long_lines_match_brute_force(rng, instruction_set, shape, stiffness):
    """Weak springs hand them over to the lower envelope."""
    child = rng.normal(0, 0.01, shape) + np.indices(shape).sum(axis=0) / 200
    spring = {"stiffness": stiffness, "rest": 2.5}
    expected = reference.distance_transform(child, **spring)
    scores = np.stack([np.zeros(shape), child])[:, None]
    message = max_product(scores, [-1, 0], [None, Edge(**spring)], max_marginals=True).max_marginals[0, 0]
    found = distance_transform(child, **spring)
    stretch = np.array(np.unravel_index(found.source, shape)) - np.indices(shape) - 2.5
    by_source = child.flat[found.source] - stiffness * (stretch**2).sum(axis=0)
    np.testing.assert_allclose([message, found.best, by_source], [expected] * 3, atol=1e-5)


def test_results_are_identical_for_any_threads_and_instruction_set(threads, instruction_set):
    model = random_model(0, 4, (12, 64, 64), stiffness=0.05)
    threads(3)
    best, summed = max_product(*model, max_marginals=True), sum_product(*model)
    threads(1)
    _core.limit_lanes(4)
    np.testing.assert_array_equal(best.max_marginals, max_product(*model, max_marginals=True).max_marginals)
    np.testing.assert_array_equal(best.states, max_product(*model).states)
    np.testing.assert_array_equal(summed.probabilities, sum_product(*model).probabilities)


def test_an_edge_at_the_root_is_not_ignored():
    with pytest.raises(InputError, match=r"edges\[1\] must be None"):
        max_product(np.zeros((2, 1, 3, 3)), [1, -1], [Edge(), Edge()])


def test_points_are_x_then_y():
    scores = np.zeros((2, 1, 5, 7))
    scores[0, 0, 1, 2] = 9
    best = max_product(scores, [-1, 0], [None, Edge(rest=(3, 1))])
    assert best.points.tolist() == [[2, 1], [5, 2]]
    assert best.max_marginals is None


@pytest.mark.parametrize("infer", [max_product, sum_product])
def test_no_allowed_pose_is_an_error(infer):
    with pytest.raises(NoAllowedPoseError):
        infer(np.zeros((2, 2, 3, 3)), [-1, 0], [None, Edge(type_scores=-np.inf)])


@pytest.mark.parametrize(
    ("scores", "parents", "edge", "cause"),
    [
        (np.zeros((2, 3, 3)), [-1, 0], Edge(), "parts, types, rows, columns"),
        ([[[[0, 0]]], [[[0]]]], [-1, 0], Edge(), "scores must be an array"),
        (np.zeros((2, 1, 0, 3)), [-1, 0], Edge(), "empty"),
        (np.full((2, 1, 3, 3), np.nan), [-1, 0], Edge(), r"nan at \(0, 0, 0, 0\)"),
        (np.full((2, 1, 3, 3), np.inf), [-1, 0], Edge(), "inf at"),
        (np.zeros((2, 1, 3, 3), complex), [-1, 0], Edge(), "real numbers"),
        (np.broadcast_to(0, (2, 1, 10**5, 10**5)), [-1, 0], Edge(), "too large"),
        (np.broadcast_to(0, (6, 1024, 1, 8192)), [-1, 0], Edge(), "too large"),
        (np.zeros((2, 1, 3, 3)), [1, 0], Edge(), "one tree"),
        (np.zeros((2, 1, 3, 3)), [-1, -1], Edge(), "one tree"),
        (np.zeros((2, 1, 3, 3)), [-1], Edge(), "one per part"),
        (np.zeros((2, 1, 3, 3)), [-1, 0], None, r"edges\[1\] must be"),
        (np.zeros((2, 1, 3, 3)), [-1, 0], Edge(stiffness=0), "above 0"),
        (np.zeros((2, 1, 3, 3)), [-1, 0], Edge(rest=np.nan), "rest"),
        (np.zeros((2, 3, 3, 3)), [-1, 0], Edge(rest=np.zeros((4, 2))), r"shape \(3, 2\)"),
        (np.zeros((2, 3, 3, 3)), [-1, 0], Edge(rest=np.zeros((3, 2)), springs_of="pair"), r"\(3, 3, 2\)"),
        (np.zeros((2, 2, 3, 3)), [-1, 0], Edge(type_scores=[0, 1]), "type_scores"),
        (np.zeros((2, 1, 3, 3)), [-1, 0], Edge(springs_of="both"), "springs_of"),
    ],
)
def test_bad_input_is_named(scores, parents, edge, cause):
    with pytest.raises(InputError, match=cause):
        max_product(scores, parents, [None, edge])
