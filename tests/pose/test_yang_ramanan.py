from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import slempose as sp
from slempose.inference import max_product
from slempose.io.archive import Stored
from slempose.pose.methods.yang_ramanan import mining, parts
from slempose.pose.methods.yang_ramanan.features import describe
from slempose.pose.methods.yang_ramanan.mixtures import Mixtures
from slempose.pose.methods.yang_ramanan.model import refined_peak
from tests.figures import background, draw_person, empty_pictures, mean_error

IMAGE, BOX, _ = draw_person(np.random.default_rng(3))


@pytest.fixture(scope="module")
def negatives(tmp_path_factory):
    return empty_pictures(tmp_path_factory.mktemp("empty"))


@pytest.fixture(scope="module")
def trained(drawn, negatives):
    return sp.train("yang-ramanan", drawn, negatives=negatives, types=3, cost=0.02)


def best_pose(mixtures, image):
    features = describe(image, BOX, 0.0)
    return features, max_product(mixtures.respond(features), parts.PARENTS, mixtures.edges)


def test_training_halves_the_error_of_the_mean_pose(trained, drawn):
    assert mean_error(trained, drawn.test) < mean_error(sp.train("mean-pose", drawn), drawn.test) / 2


def test_a_person_scores_above_zero_and_an_empty_picture_below(trained, rng):
    person, nobody = (best_pose(trained.mixtures, image)[1].score for image in (IMAGE, background(rng)))
    assert nobody < 0 < person


def test_the_search_scores_what_the_solver_is_shown(trained, rng):
    scalars = rng.uniform(0.01, 0.1, trained.mixtures.scalars.shape).astype(np.float32)
    mixtures = trained.mixtures.with_weights(trained.mixtures.filters, scalars)
    features, pose = best_pose(mixtures, IMAGE)
    terms = mixtures.terms(features, pose.types, pose.points)
    filters = mixtures.filters.reshape(-1, terms.patches.shape[1])[terms.filter_ids]
    score = np.vdot(filters, terms.patches) + scalars[terms.scalar_ids] @ terms.values
    assert score == pytest.approx(pose.score, abs=1e-3)


def test_the_box_chooses_between_two_people(trained):
    both = np.hstack([IMAGE[:, :170], IMAGE[:, 70:]])
    first, second = trained.predict(both, boxes=[BOX, BOX + np.tile([100, 0], 2)]).keypoints[:, 0]
    np.testing.assert_allclose(second - first, (100, 0), atol=6)


def test_hips_follow_the_shoulders_and_are_guessed_when_unlabelled(drawn):
    example = drawn.train[0]
    expected = parts.labelled_parts(example)
    crossed = {"left_hip": example.joints["right_hip"], "right_hip": example.joints["left_hip"]}
    np.testing.assert_allclose(
        parts.labelled_parts(replace(example, joints=example.joints | crossed)), expected
    )
    hipless = replace(example, joints={k: v for k, v in example.joints.items() if k not in crossed})
    for each in (hipless, replace(hipless, sticks={})):
        np.testing.assert_allclose(parts.labelled_parts(each), expected, atol=5)


def test_mirroring_keeps_the_tree():
    order = np.array(parts.MIRROR_ORDER)
    assert [order[parts.PARENTS[part]] for part in order[1:]] == list(parts.PARENTS[1:])


def test_a_peak_is_found_between_cells_but_not_beyond_the_grid():
    rows, cols = np.indices((8, 8))
    np.testing.assert_allclose(
        refined_peak(-((cols - 3.3) ** 2) - (rows + 0.4) ** 2, np.array([3, 0]))[0], (3.3, 0)
    )


def test_negatives_take_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(mining, "_MOST_NEGATIVES", 2)
    paths = [tmp_path / f"{number}.png" for number in range(3)]
    for path, size in zip(paths, [(4000, 3000), (9, 9), (3000, 2)], strict=True):
        Image.new("L", size).save(path)
    assert [each.shape for each in mining.read_negatives(paths)] == [(600, 800, 3), (1, 1500, 3)]


def test_too_few_people_and_no_negatives_are_refused(drawn, negatives):
    with pytest.raises(sp.InputError, match="ask for fewer types"):
        sp.train("yang-ramanan", drawn, negatives=negatives, types=20)
    with pytest.raises(sp.InputError, match="needs negatives"):
        sp.train("yang-ramanan", drawn)


@pytest.mark.parametrize("name", ["springs", "seen"])
def test_weights_that_allow_no_best_pose_are_refused(trained, name):
    state = trained.mixtures.state()
    with pytest.raises(sp.FormatError, match="damaged"):
        Mixtures.from_state(Stored({**state, name: np.zeros_like(state[name])}))
