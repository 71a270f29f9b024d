"""Offsets, long chains and extreme springs cost no precision, and long calls can be stopped."""

import signal
import time
from dataclasses import replace

import numpy as np
import pytest

from slempose.inference import (
    Edge,
    cover_with_trees,
    decode_ensemble,
    distance_transform,
    max_product,
    max_product_on_lists,
    sum_product,
)
from tests.inference.models import random_model
from tests.reference import dense as reference

OFFSETS = [-1e9, -500, 3e6]


def best_chain(scores, tables):
    """Viterbi, in double precision."""
    below, pointers = scores[-1], []
    for own, table in zip(scores[-2::-1], tables[::-1], strict=True):
        pointers.append((table + below).argmax(axis=1))
        below = own + (table + below).max(axis=1)
    states = [below.argmax()]
    for pointer in pointers[::-1]:
        states.append(pointer[states[-1]])
    return states, below.max()


@pytest.mark.parametrize("offset", OFFSETS)
@pytest.mark.parametrize("seed", range(3))
def test_offsets_of_parts_and_tables_change_no_state(seed, offset):
    scores, parents, edges = random_model(seed, 5, (3, 9, 12))
    moved = scores + offset * np.arange(5.0)[:, None, None, None]
    raised = [edge and replace(edge, type_scores=edge.type_scores + offset) for edge in edges]
    plain, found = (
        max_product(s, parents, e, max_marginals=True) for s, e in ((scores, edges), (moved, raised))
    )
    np.testing.assert_array_equal(found.states, plain.states)
    assert found.score - 14 * offset == pytest.approx(plain.score, abs=1e-3)
    np.testing.assert_allclose(found.max_marginals - 14 * offset, plain.max_marginals, atol=2e-3)
    plain, found = sum_product(scores, parents, edges), sum_product(moved, parents, raised)
    np.testing.assert_allclose(found.probabilities, plain.probabilities, atol=1e-5)
    assert found.log_partition - 14 * offset == pytest.approx(plain.log_partition, abs=1e-3)
    np.testing.assert_array_equal(
        distance_transform(moved[1, 0]).source, distance_transform(scores[1, 0]).source
    )


@pytest.mark.parametrize("fill", [-1e9, np.finfo(np.float32).min])
@pytest.mark.parametrize("unseen", range(3))
def test_an_unseen_part_leaves_the_others_at_their_peaks(fill, unseen):
    scores = np.zeros((3, 1, 20, 30), np.float32)
    scores[range(3), 0, 10, [5, 12, 19]] = 20
    scores[unseen] = fill
    edge = Edge(rest=(7, 0), stiffness=0.1)
    assert max_product(scores, [-1, 0, 1], [None, edge, edge]).points.tolist() == [
        [5, 10],
        [12, 10],
        [19, 10],
    ]


def test_a_message_that_is_low_everywhere_does_not_swamp_its_parent(instruction_set):
    scores = np.zeros((2, 2, 5, 11))
    scores[0, 1, 3, 4], scores[1, 0] = 2, -np.inf
    found = max_product(scores, [-1, 0], [None, Edge(type_scores=[[0, -1e9], [0, -1e9]])])
    assert found.states[0].tolist() == [1, 3, 4]


@pytest.mark.parametrize("rest", [(40, 0.5), (-1e6, 1), (0.5, 0.5)])
def test_rigid_springs_that_cannot_rest_leave_the_scores_their_say(instruction_set, rng, rest):
    scores = rng.normal(size=(2, 1, 4, 5))
    nearest = np.clip(rest, -4, 4)
    poses = reference.every_pose(scores, [-1, 0], [None, Edge(rest=nearest, stiffness=1e6)])
    model = scores, [-1, 0], [None, Edge(rest=rest, stiffness=1e12)]
    np.testing.assert_allclose(
        sum_product(*model).probabilities.reshape(2, -1), reference.marginals(poses), atol=1e-5
    )
    assert poses[tuple(np.ravel_multi_index(max_product(*model).states.T, (1, 4, 5)))] == poses.max()


def test_probabilities_sum_to_one_when_rigid_springs_conflict(rng):
    edge = Edge(rest=(4, 0), stiffness=1e12)
    found = sum_product(rng.normal(size=(3, 1, 4, 5)), [-1, 0, 1], [None, edge, edge])
    np.testing.assert_allclose(found.probabilities.sum(axis=(1, 2, 3)), 1, atol=1e-5)


@pytest.mark.parametrize("offset", [-500, -40])
def test_a_long_chain_of_lists_is_solved_exactly(rng, offset):
    scores, tables = rng.normal(offset, 1, (10_000, 4)), rng.normal(offset, 1, (9_999, 4, 4))
    states, score = best_chain(scores, tables)
    found = max_product_on_lists(scores, np.arange(-1, 9_999), [None, *tables], max_marginals=True)
    assert found.states.tolist() == states and found.score == pytest.approx(score, abs=0.01)
    np.testing.assert_allclose(np.max(found.max_marginals, axis=1), score, atol=0.01)


def test_a_long_chain_on_a_grid_is_solved_exactly(rng):
    scores, edge = rng.normal(-60, 0.1, (1000, 1, 2, 3)), Edge(stiffness=0.02)
    states, score = best_chain(scores.reshape(1000, -1), [reference.pair_scores(edge, (1, 2, 3))] * 999)
    found = max_product(scores, np.arange(-1, 999), [None] + [edge] * 999, max_marginals=True)
    assert np.ravel_multi_index(found.states.T, (1, 2, 3)).tolist() == states
    np.testing.assert_allclose(found.max_marginals.max(axis=(1, 2, 3)), score, atol=0.01)


def test_a_part_may_have_many_children(rng):
    scores, edge = rng.normal(size=(40, 1, 2, 3)), Edge(stiffness=0.3)
    table, flat = reference.pair_scores(edge, (1, 2, 3)), scores.reshape(40, -1)
    messages = (table + flat[1:, None]).max(axis=2)
    root = flat[0] + messages.sum(axis=0)
    expected = [root, *(((root - messages)[:, :, None] + table).max(axis=1) + flat[1:])]
    dense = max_product(scores, [-1] + [0] * 39, [None] + [edge] * 39, max_marginals=True)
    lists = max_product_on_lists(flat, [-1] + [0] * 39, [None] + [table] * 39, max_marginals=True)
    np.testing.assert_allclose(
        [dense.max_marginals.reshape(40, -1), lists.max_marginals], [expected] * 2, atol=1e-4
    )


@pytest.mark.parametrize("offset", OFFSETS)
def test_offsets_change_no_state_of_a_clip(rng, offset):
    scores, pairs, steps = (rng.normal(size=shape) for shape in ((5, 2, 4), (5, 1, 4, 4), (4, 2, 4, 4)))
    plain = decode_ensemble(cover_with_trees(scores, [(0, 1)], pairs, steps))
    found = decode_ensemble(cover_with_trees(scores + offset, [(0, 1)], pairs + offset, steps + offset))
    np.testing.assert_array_equal(found.states, plain.states)
    assert found.score - 23 * offset == pytest.approx(plain.score, abs=1e-3)


@pytest.mark.parametrize("count", [1, 2])
def test_a_signal_stops_sum_product_within_a_message(threads, count):
    def stop(*_):
        raise KeyboardInterrupt

    threads(count)
    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
    started = time.process_time()
    try:
        with pytest.raises(KeyboardInterrupt):
            sum_product(np.zeros((2, 2, 1600, 1600), np.float32), [-1, 0], [None, Edge(stiffness=1e-6)])
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    assert time.process_time() - started < 2  # One message takes several times as long.
