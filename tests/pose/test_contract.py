"""What every bundled model promises."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import slempose as sp
from slempose.jobs.demo import PICTURES
from slempose.pose.registry import bundled_models
from tests.figures import draw_person

IMAGE, BOX, _ = draw_person(np.random.default_rng(5))


@pytest.fixture(scope="module", params=bundled_models())
def model(request):
    try:
        loaded = sp.load_model(request.param)
        loaded.predict(IMAGE, boxes=[BOX])
    except sp.MissingExtraError as error:
        pytest.skip(str(error))
    return loaded


@pytest.fixture(scope="module")
def expected(model):
    return model.predict(IMAGE, boxes=[BOX])


def assert_same(poses, expected):
    np.testing.assert_allclose(poses.keypoints, expected.keypoints, atol=1e-2)
    np.testing.assert_allclose(poses.confidence, expected.confidence, atol=1e-3)


def test_the_result_is_whole_and_left_is_the_subjects_own(model, expected):
    joints = len(expected.names)
    assert expected.keypoints.shape == (1, joints, 2) and np.isfinite(expected.keypoints).all()
    assert expected.limbs.shape == (1, len(expected.limb_names), 2, 2)
    assert expected.confidence.shape == (1, joints)
    assert 0 <= expected.confidence.min() < expected.confidence.max() <= 1
    # The drawn figure has no face, so it might as well be seen from behind.
    facing = model.predict(PICTURES / "astronaut.jpg") if model.own_sides else expected
    x = dict(zip(facing.names, facing.keypoints[0, :, 0], strict=True))
    assert x["left_shoulder"] > x["right_shoulder"]
    assert model.predict(IMAGE, boxes=[]).keypoints.shape == (0, joints, 2)


def test_saved_and_pickled_models_agree_on_any_form_of_image(model, expected, tmp_path):
    model.save(tmp_path / "copy.model")
    Image.fromarray(IMAGE).save(tmp_path / "person.png")
    assert_same(sp.load_model(tmp_path / "copy.model").predict(tmp_path / "person.png", boxes=BOX), expected)
    assert_same(pickle.loads(pickle.dumps(model)).predict(Image.fromarray(IMAGE), boxes=BOX), expected)


def test_threads_change_nothing(model, expected, threads):
    threads(3)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda image: model.predict(image, boxes=[BOX]), [IMAGE, IMAGE[::-1], IMAGE]))
    assert_same(results[0], expected)
    assert_same(results[2], expected)


def test_blank_pictures_and_boxes_at_the_edge_still_give_a_pose(model):
    poses = model.predict(np.zeros((60, 50, 3), np.uint8), boxes=[[-30, -40, 2, 2], [20, 20, 21, 21]])
    assert len(poses) == 2 and np.isfinite(poses.keypoints).all() and np.isfinite(poses.confidence).all()


def test_an_unknown_model_lists_the_bundled_ones():
    with pytest.raises(FileNotFoundError, match="mean-pose"):
        sp.load_model("best")
