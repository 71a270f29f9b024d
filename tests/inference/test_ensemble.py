import itertools
from dataclasses import replace

import numpy as np
import pytest

from slempose import InputError
from slempose.inference import NoAllowedPoseError, TimeTree, cover_with_trees, decode_ensemble
from slempose.inference.ensemble import ENSEMBLE_METHODS
from tests.reference.ensemble import agreed_on, all_scores, argmax

LADDER = [(0, 2), (2, 4), (3, 1), (3, 5), (0, 1), (2, 3), (5, 4)]
SKELETONS = {
    "chain": (3, 3, [(0, 1), (2, 1)]),
    "ladder": (2, 6, LADDER),
    "complete": (2, 5, list(itertools.combinations(range(5), 2))),
    "unjoined": (4, 2, []),
    "one joint": (5, 1, []),
    "one frame": (1, 4, [(0, 1), (1, 2), (2, 0), (0, 1)]),
}


def random_model(rng, frames, joints, edges, candidates=(2, 4), forbidden=0.0):
    counts = rng.integers(*candidates, (frames, joints))

    def draw(*shape):
        values = np.where(rng.random(shape) < forbidden, -np.inf, rng.normal(size=shape))
        values.flat[0] = rng.normal()  # The first candidates are always an allowed choice.
        return values.astype(np.float32)

    return (
        [[draw(count) for count in frame] for frame in counts],
        edges,
        [[draw(frame[a], frame[b]) for a, b in edges] for frame in counts],
        [[draw(*pair) for pair in zip(*step, strict=True)] for step in itertools.pairwise(counts)],
    )


def score_of(model, states):
    scores, edges, pairs, steps = model
    frames, joints = states.shape
    total = sum(scores[t][j][states[t, j]] for t in range(frames) for j in range(joints))
    total += sum(
        pairs[t][e][states[t, a], states[t, b]] for t in range(frames) for e, (a, b) in enumerate(edges)
    )
    return total + sum(
        steps[t][j][states[t, j], states[t + 1, j]] for t in range(frames - 1) for j in range(joints)
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("skeleton", SKELETONS)
def test_every_decoder_matches_enumeration(skeleton, seed):
    frames, joints, edges = SKELETONS[skeleton]
    model = random_model(np.random.default_rng(seed), frames, joints, edges, forbidden=0.15 * (seed % 2))
    trees = cover_with_trees(*model)
    tables = [all_scores(tree) for tree in trees]
    total = sum(tables)
    results = {
        method: decode_ensemble(trees, method=method, max_marginals=True) for method in ENSEMBLE_METHODS
    }

    own = np.reshape([argmax(table) for table in tables], (-1, frames, joints))
    ceiling = sum(table.max() for table in tables)
    marginals = [agreed_on(tables, [variable]) - ceiling for variable in range(total.ndim)]
    for result in results.values():
        assert np.array_equal(result.tree_states, own)
        assert result.score == pytest.approx(total[*result.states.ravel()], abs=1e-4)
        assert result.score == pytest.approx(score_of(model, result.states), abs=1e-4)
        assert total.max() - 1e-4 <= result.bound <= ceiling + 1e-4
        for found, expected in zip(itertools.chain(*result.max_marginals), marginals, strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-4)
    assert np.array_equal(results["independent"].states, np.diagonal(own[:joints], axis1=0, axis2=2))
    assert results["single_variable"].states.ravel().tolist() == [each.argmax() for each in marginals]
    by_frame = [argmax(agreed_on(tables, range(t * joints, (t + 1) * joints))) for t in range(frames)]
    assert results["single_frame"].states.tolist() == by_frame
    assert results["dual_decomposition"].score >= max(results[m].score for m in ENSEMBLE_METHODS[:2])


def test_dual_decomposition_nearly_always_finds_and_proves_the_optimum(rng):
    found = proved = by_single_variable = 0
    for _ in range(40):
        trees = cover_with_trees(*random_model(rng, *SKELETONS["chain"]))
        best = sum(map(all_scores, trees)).max()
        result = decode_ensemble(trees, method="dual_decomposition")
        found += result.score > best - 1e-4
        proved += result.bound - result.score < 1e-2
        by_single_variable += decode_ensemble(trees).score > best - 1e-4
    assert found >= 38 > by_single_variable
    assert proved >= 32


@pytest.mark.parametrize("method", ENSEMBLE_METHODS[1:])
def test_long_lists_in_one_frame_give_the_exact_pose(rng, method, instruction_set):
    model = scores, _, pairs, _ = random_model(
        rng, 1, 3, [(0, 1), (2, 1)], candidates=(33, 50), forbidden=0.3
    )
    total = scores[0][0][:, None, None] + scores[0][1][:, None] + scores[0][2]
    total += pairs[0][0][..., None] + pairs[0][1].T
    trees = cover_with_trees(*model)
    if method == "single_variable":
        trees = [TimeTree(scores=scores, edges=model[1], pair_scores=pairs)]
    assert decode_ensemble(trees, method=method).states.tolist() == [argmax(total)]


@pytest.mark.parametrize("method", ENSEMBLE_METHODS)
def test_threads_change_nothing(rng, method, threads):
    trees = cover_with_trees(*random_model(rng, 6, 6, LADDER, candidates=(10, 30)))
    results = []
    for count in (1, 3):
        threads(count)
        results.append(decode_ensemble(trees, method=method, rounds=20))
    assert np.array_equal(results[0].states, results[1].states)
    assert results[0].bound == results[1].bound


def test_a_long_clip_keeps_its_precision():
    scores = np.tile([1e4, 1e4 + 0.01], (3000, 1, 1))
    tree = TimeTree(scores=scores, tracked=0, time_scores=np.zeros((2999, 2, 2)))
    assert decode_ensemble([tree, tree]).states.all()


@pytest.mark.parametrize("method", ENSEMBLE_METHODS[1:])
def test_trees_that_allow_no_common_candidate_are_an_error(method):
    trees = [TimeTree(scores=[[[0, -np.inf]]]), TimeTree(scores=[[[-np.inf, 0]]])]
    with pytest.raises(NoAllowedPoseError):
        decode_ensemble(trees, method=method)


def test_a_frame_with_too_many_loops_is_refused(rng):
    trees = cover_with_trees(*random_model(rng, 1, 9, list(itertools.combinations(range(9), 2)), (40, 41)))
    with pytest.raises(ValueError, match="too many loops"):
        decode_ensemble(trees, method="single_frame")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores": np.zeros((2, 3, 5))}, r"trees\[1\].scores\[0\]\[0\] must have shape \(2,\)"),
        ({"scores": np.full((2, 3, 2), np.nan)}, "holds nan"),
        ({"scores": np.zeros((3, 3, 2))}, "must have 2 entries, one per frame"),
        ({"edges": [(0, 1), (1, 0)]}, "form a loop"),
        ({"edges": [(0, 1), (1, 3)]}, "joints from 0 to 2"),
        ({"pair_scores": ()}, "one per frame"),
        ({"tracked": 3}, "tracked must be a joint"),
        ({"tracked": None}, "tracked must be a joint"),
        ({"time_scores": np.zeros((1, 2, 3))}, r"time_scores\[0\] must have shape \(2, 2\)"),
    ],
)
def test_bad_trees_are_named(rng, change, message):
    trees = cover_with_trees(*random_model(rng, 2, 3, [(0, 1), (1, 2)], candidates=(2, 3)))
    with pytest.raises(InputError, match=message):
        decode_ensemble([trees[0], replace(trees[1], **change)])


@pytest.mark.parametrize("trees", [[], TimeTree(scores=[[[0]]]), [np.zeros((1, 1, 1))], iter(())])
def test_only_a_list_of_trees_is_an_ensemble(trees):
    with pytest.raises(InputError, match="list of one or more TimeTree"):
        decode_ensemble(trees)


@pytest.mark.parametrize("scores", [[], [[]], [[[]]], [1.0], [[[0.0]], [[0.0], [0.0]]]])
def test_scores_need_candidates_everywhere(scores):
    with pytest.raises(InputError, match="scores"):
        decode_ensemble([TimeTree(scores=scores)])
