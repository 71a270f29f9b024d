import numpy as np
import pytest

from slempose import InputError
from slempose.inference import Edge, NoAllowedPoseError, k_best, max_product
from tests.inference.models import random_model
from tests.reference import dense as reference

MODELS = [(1, (2, 9, 11)), (2, (2, 10, 17)), (3, (2, 3, 9)), (3, (1, 12, 4)), (4, (2, 2, 4)), (6, (1, 1, 7))]


@pytest.mark.parametrize(("parts", "shape"), MODELS)
@pytest.mark.parametrize("radius", [0, 1, 2.5])
def test_matches_enumeration(instruction_set, parts, shape, radius):
    for seed, (stiffness, pruned) in enumerate([(0.01, 0), (0.3, 0.5), (200, 0.2)]):
        model = random_model(seed, parts, shape, stiffness=stiffness, pruned=pruned)
        left = reference.every_pose(*model)
        found = k_best(*model, k=12, radius=radius)
        np.testing.assert_array_equal(found[0].states, max_product(*model).states)
        for pose in found:
            chosen = left[tuple(np.ravel_multi_index(pose.states.T, shape))]
            np.testing.assert_allclose([pose.score, chosen], left.max(), rtol=1e-6, atol=1e-3)
            left[reference.poses_near(pose.states, shape, radius)] = -np.inf
        assert len(found) == 12 or left.max() == -np.inf


def test_a_k_past_the_number_of_poses_lists_them_all():
    model = random_model(0, 3, (2, 1, 3))
    poses = reference.every_pose(*model)
    found = [pose.score for pose in k_best(*model, k=10**30)]
    np.testing.assert_allclose(found, np.sort(poses[poses > -np.inf])[::-1], atol=1e-4)
    assert len(k_best(*model, radius=np.inf)) == 1


@pytest.mark.parametrize("radius", [0, 3])
def test_ties_give_distinct_poses(radius):
    found = k_best(np.full((4, 3, 30, 30), -1e9), [-1, 0, 0, 1], [None] + [Edge()] * 3, 40, radius=radius)
    assert len({pose.states.tobytes() for pose in found}) == 40
    assert {pose.score for pose in found} == {-4e9}


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"k": 0}, "k must"), ({"k": 2.5}, "k must"), ({"k": 10**6}, "at most"), ({"radius": np.nan}, "radius")],
)
def test_bad_input_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        k_best(np.zeros((2, 1, 40, 40)), [-1, 0], [None, Edge()], **options)


def test_no_allowed_pose_is_an_error():
    with pytest.raises(NoAllowedPoseError):
        k_best(np.zeros((2, 1, 3, 3)), [-1, 0], [None, Edge(type_scores=-np.inf)])
