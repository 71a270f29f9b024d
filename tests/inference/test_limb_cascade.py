import numpy as np
import pytest

from slempose._core.limb_cascade import LevelModel, refine
from slempose._core.subgradient import Descent
from tests.reference import limb_cascade as reference
from tests.reference.subgradient import descend

PARENTS = [-1, 0, 0, 1]
GRID = (4, 10, 10)
AXES = [(0, 1), (-1, 0), (0, -1), (1, 0)]


def make_level(rests=None, reach=0.33):
    rests = np.zeros((4, 4, 2)) if rests is None else rests
    return LevelModel(PARENTS, GRID, AXES, rests, [(-1, 1)] * 4, reach)


def random_problem(seed):
    rng = np.random.default_rng(seed)
    level = make_level(rng.uniform(-0.05, 0.05, (4, 4, 2)))
    weights = rng.normal(size=(4, sum(map(np.prod, level.table_shapes())))).astype(np.float32)
    lists = [(rng.integers((0, 2, 2), (4, 8, 8), (n, 3)), rng.normal(size=n)) for n in (3, 9, 4, 5)]
    for states, _ in lists:
        states[0, 1:] = 4
    return level, weights, lists


@pytest.mark.parametrize("seed", range(4))
def test_max_marginals_and_filtering_loss_match_enumeration(seed, instruction_set):
    level, weights, lists = random_problem(seed)
    truth = reference.features(level, PARENTS, lists, [0] * 4, weights.shape[1])
    weights -= 2 * truth
    witnesses = reference.witnesses(level, PARENTS, weights, lists)
    for found, own in zip(level.max_marginals(weights, lists), witnesses, strict=True):
        expected = [-np.inf if each is None else (each * weights).sum() for each in own]
        np.testing.assert_allclose(found, expected, atol=1e-4)

    mean = np.mean([np.mean([each for each in own if each is not None], axis=0) for own in witnesses], axis=0)
    loss, gradient = level.filtering_loss(weights, lists, [0] * 4)
    assert loss == pytest.approx(1 + ((mean - truth) * weights).sum(), abs=1e-3)
    np.testing.assert_allclose(gradient, mean - truth, atol=1e-5)

    loss, gradient = level.filtering_loss(weights + 20 * truth, lists, [0] * 4)
    assert loss == 0 and not gradient.any()


def test_training_descends_on_the_filtering_loss(rng):
    level, start, _ = random_problem(0)
    samples = [random_problem(seed)[2] for seed in range(3)]
    schedule = rng.integers(3, size=20), np.full(20, 0.2), 0.05, 1
    weights, losses = level.minimise_filtering_loss(samples, [[0] * 4] * 3, start, Descent(*schedule))
    expected = descend(lambda i, at: level.filtering_loss(at, samples[i], [0] * 4), start, *schedule)
    np.testing.assert_allclose(weights, expected[0], atol=1e-4)
    np.testing.assert_allclose(losses, expected[1], atol=1e-3)
    assert losses[-5:].mean() < losses[:5].mean()


def test_offsets_are_binned_in_the_parents_frame():
    level = make_level(reach=0.25)
    first = sum(map(np.prod, level.table_shapes()[:3]))

    def offset_bin(parent, child):
        return level.features([parent, child, parent, child], [0] * 4)[1][3] - first

    # Two cells along the parent and one across it, in bins of half a cell from the middle, which is 5.
    along, across = np.divmod([offset_bin((0, 5, 5), (0, 7, 6)), offset_bin((1, 5, 5), (0, 6, 3))], 10)
    np.testing.assert_allclose(along, 8.5, atol=0.5)
    np.testing.assert_allclose(across, 6.5, atol=0.5)
    assert offset_bin((0, 5, 5), (0, 7, 7)) == -1 - first


def test_a_pose_remains_when_every_pair_is_out_of_reach():
    level, weights, _ = random_problem(0)
    lists = [([(0, 9 * (part in (1, 2)), 0)], [0.0]) for part in range(4)]
    assert np.isfinite(level.max_marginals(weights, lists)).all()


def test_refinement_max_pools_the_searched_states(rng):
    scores = rng.normal(size=(4, 5, 6)).astype(np.float32)
    scores[2:, :, :4] = -np.inf
    whole = np.full((4, 8, 12), -np.inf)
    whole[:, 1:6, 3:9] = scores
    pooled = whole.reshape(2, 2, 4, 2, 4, 3).max(axis=(1, 3, 5))
    states, found = refine([(0, 0, 0), (0, 0, 1)], (2, 4, 2), (2, 2, 3), scores, 1, 3)
    assert sorted(states.tolist()) == np.argwhere(pooled > -np.inf).tolist()
    np.testing.assert_array_equal(found, pooled[*states.T])


@pytest.mark.parametrize("states", [[(4, 0, 0)], [(0, -1, 0)], [(0, 0, 10)], np.empty((0, 3)), [(0, 0)]])
def test_states_outside_the_grid_are_refused(states):
    level, weights, lists = random_problem(0)
    with pytest.raises(ValueError, match="state"):
        level.max_marginals(weights, [(states, np.zeros(len(states))), *lists[1:]])
