from dataclasses import replace

import numpy as np
import pytest

from slempose import InputError
from slempose.inference import Edge, NoAllowedPoseError, cascade, max_product, prune
from tests.inference.models import random_model
from tests.reference import dense as reference


@pytest.mark.parametrize("alpha", [-1.5, 0, 0.6, 1])
@pytest.mark.parametrize("offset", [0, -1e9])
def test_prune_follows_the_rule_in_each_part(rng, instruction_set, alpha, offset):
    values = np.where(rng.random((3, 2, 5, 7)) < 0.3, -np.inf, rng.normal(size=(3, 2, 5, 7)))
    expected = np.array([reference.prune(part, alpha) for part in values])
    np.testing.assert_array_equal(prune(values + offset, alpha=alpha), expected, strict=True)
    np.testing.assert_array_equal(prune(values[0].ravel() + offset, alpha), expected[0].ravel())


def test_prune_takes_lists_and_an_alpha_for_each_part():
    found = prune([np.array([0, 2, 3, -np.inf]), [5, 5], [1, 3, 4], [-np.inf]], [0, 0, 1, 1])
    assert [mask.tolist() for mask in found] == [[0, 1, 1, 0], [1, 1], [0, 0, 1], [0]]


def test_prune_takes_maps_by_name_as_explain_gives_them():
    found = prune({"head": np.array([[0, 2, 3]]), "tail": np.array([1, 3, 4])}, [0, 1])
    assert {name: mask.tolist() for name, mask in found.items()} == {"head": [[0, 1, 1]], "tail": [0, 0, 1]}


@pytest.mark.parametrize(
    ("values", "alpha", "cause"),
    [
        ([0, np.nan], 0, "nan"),
        (None, 0, "max_marginals=True"),
        (3, 0, "an array"),
        ([0, 1], 1.5, "alpha"),
        ([0, 1], np.nan, "alpha"),
        (np.zeros((3, 2)), [0, 0], "one per part"),
    ],
)
def test_bad_input_is_named(values, alpha, cause):
    with pytest.raises(InputError, match=cause):
        prune(values, alpha)


def coarse_model(scores, edges, stride):
    parts, types, rows, columns = scores.shape
    padded = np.pad(
        scores, [(0, 0), (0, 0), (0, -rows % stride), (0, -columns % stride)], constant_values=-np.inf
    )
    pooled = padded.reshape(parts, types, -1, stride, padded.shape[3] // stride, stride).max(axis=(3, 5))
    return pooled, [
        edge
        and replace(
            edge, rest=edge.rest / stride, stiffness=stride**2 / (1 / edge.stiffness + (stride**2 - 1) / 3)
        )
        for edge in edges
    ]


@pytest.mark.parametrize(
    ("parts", "shape"), [(1, (1, 1, 1)), (2, (2, 5, 41)), (2, (1, 23, 18)), (3, (2, 21, 2))]
)
@pytest.mark.parametrize("alpha", [-0.5, 0, 0.8])
def test_every_level_of_a_cascade_matches_enumeration(instruction_set, parts, shape, alpha):
    scores, parents, edges = random_model(parts, parts, shape, stiffness=0.2)
    found = cascade(scores, parents, edges, alpha=alpha)
    assert [level.stride for level in found.levels] == [2**i for i in range(len(found.levels))][::-1]
    kept = np.ones(scores.shape, bool)
    for level in found.levels:
        pooled, springs = coarse_model(scores, edges, level.stride)
        kept = kept.repeat(2, axis=2).repeat(2, axis=3)[..., : pooled.shape[2], : pooled.shape[3]]
        poses = reference.every_pose(np.where(kept, pooled, -np.inf), parents, springs)
        kept = np.reshape(
            [reference.prune(part, alpha) for part in reference.max_marginals(poses)], kept.shape
        )
        np.testing.assert_array_equal(level.survivors, kept)
    chosen = poses[tuple(np.ravel_multi_index(found.states.T, shape))]
    np.testing.assert_allclose([found.score, chosen], poses.max(), atol=1e-4)
    np.testing.assert_allclose(found.levels[-1].removed, 1 - kept.mean(axis=(1, 2, 3)))


@pytest.mark.parametrize("seed", range(6))
def test_a_pose_survives_the_hardest_pruning(seed):
    model = random_model(seed, 5, (3, 45, 60), pruned=0.95)
    found = cascade(*model, alpha=1)
    assert -np.inf < found.score <= max_product(*model).score
    assert found.levels[-1].survivors[range(5), *found.states.T].all()


def test_no_allowed_pose_is_an_error():
    with pytest.raises(NoAllowedPoseError):
        cascade(np.zeros((2, 1, 30, 30)), [-1, 0], [None, Edge(type_scores=-np.inf)])
