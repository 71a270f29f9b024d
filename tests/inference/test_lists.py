import numpy as np
import pytest

from slempose.errors import InputError
from slempose.inference.lists import max_product_on_lists
from slempose.inference.tree import NoAllowedPoseError
from tests.reference import lists as reference


@pytest.mark.parametrize("seed", range(12))
def test_matches_scoring_every_pose(instruction_set, seed):
    rng = np.random.default_rng(seed)
    parents = [[-1], [1, -1], [2, 2, -1, 0], [-1, 0, 0, 0]][seed % 4]
    counts = rng.permutation([37, 16, 3, 9])[: len(parents)]

    def draw(*shape):
        return np.where(rng.random(shape) < 0.2, -np.inf, rng.integers(-50, 50, shape))

    scores = [draw(count) for count in counts]
    pairs = [None if parent < 0 else draw(counts[parent], counts[i]) for i, parent in enumerate(parents)]
    total = reference.pose_scores(scores, parents, pairs)
    found = max_product_on_lists(scores, parents, pairs, max_marginals=True)
    assert found.score == total.max() == total[tuple(found.states)]
    for ours, expected in zip(found.max_marginals, reference.max_marginals(total), strict=True):
        np.testing.assert_array_equal(ours, expected)


def test_ties_go_to_the_lowest_index(instruction_set):
    child = np.zeros(50)
    child[[13, 17, 49]] = 1
    found = max_product_on_lists([[0, 0], child], [-1, 0], [None, np.zeros((2, 50))])
    assert found.states.tolist() == [0, 13]
    assert found.max_marginals is None


def test_no_allowed_pose_is_an_error():
    with pytest.raises(NoAllowedPoseError):
        max_product_on_lists([[0, -np.inf], [0]], [-1, 0], [None, [[-np.inf], [0]]])


@pytest.mark.parametrize(
    ("scores", "pairs", "message"),
    [
        ([[0], []], [None, [[]]], r"scores\[1\] must list"),
        ([[0], [np.nan]], [None, [[0]]], "nan"),
        ([[0], [0]], [None, [[np.inf]]], "inf"),
        ([[0], [0, 0]], [None, [[0], [0]]], r"\(1, 2\), not \(2, 1\)"),
        ([[0, 0], [0]], [None, [[0], []]], r"pair_scores\[1\] must be an array"),
        ([[0], [0]], [None, None], "not None"),
        ([[0], [0]], [[[0]]], "None for the root"),
    ],
)
def test_bad_input_is_named(scores, pairs, message):
    with pytest.raises(InputError, match=message):
        max_product_on_lists(scores, [-1, 0], pairs)
