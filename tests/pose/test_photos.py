"""What people meet in their first photos, with the default model."""

import multiprocessing
from pathlib import Path

import numpy as np
import pytest

import slempose as sp

ASTRONAUT = Path(sp.__file__).parent / "pictures/astronaut.jpg"


@pytest.fixture(scope="module")
def model():
    return sp.load_model()


@pytest.fixture(scope="module")
def photo():
    return sp.read_image(ASTRONAUT)


def test_a_mirrored_photo_exchanges_left_and_right(model, photo):
    poses, mirrored = model.predict(photo), model.predict(photo[:, ::-1])
    restored = mirrored.keypoints[0, model.skeleton.mirror_order] * (-1, 1) + (photo.shape[1] - 1, 0)
    shoulders = [poses.names.index(f"{side}_shoulder") for side in ("left", "right")]
    left, right = poses.keypoints[0, shoulders]
    assert left[0] > right[0]
    assert np.abs(restored[shoulders] - (left, right)).max() < (left[0] - right[0]) / 5


def test_two_flips_restore_the_labels(model):
    names, order = np.array(model.skeleton.names), model.skeleton.mirror_order
    assert dict(zip(names, names[order], strict=True))["left_wrist"] == "right_wrist"
    assert (names[order][order] == names).all()


def test_a_joint_that_is_covered_or_out_of_view_is_placed_but_not_seen(model, photo):
    clear = model.predict(photo)
    seen = dict(zip(clear.names, clear.seen[0], strict=True))
    assert seen["nose"] and seen["right_elbow"] and not (seen["left_ankle"] or seen["right_knee"])
    assert seen["right_wrist"] and not seen["left_wrist"]  # which is behind the helmet
    assert np.isfinite(clear.keypoints).all()


def test_given_boxes_are_reported_as_torsos_and_extents_frame_the_person(model, photo):
    poses = model.predict(photo, boxes=[130, 220, 330, 510])
    assert poses.boxes.tolist() == [[130, 220, 330, 510]]
    np.testing.assert_allclose(poses.extents[0], [20, 15, 365, 511], atol=50)


def test_one_pixel_holds_nobody_but_takes_a_box(model):
    pixel = np.zeros((1, 1, 3), np.uint8)
    assert model.predict(pixel).keypoints.shape == (0, len(model.skeleton.names), 2)
    boxed = model.predict(pixel, boxes=[0, 0, 1, 1])
    assert np.isfinite(boxed.keypoints).all() and boxed.confidence.max() < 0.5


def test_a_used_model_works_in_a_new_process(model, photo):
    expected = model.predict(photo)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        found = pool.apply_async(model.predict, [photo]).get(timeout=120)
    np.testing.assert_allclose(found.keypoints, expected.keypoints, atol=1e-2)


def test_several_people_come_best_first(model, photo):
    pair = np.hstack([photo // 2, photo[:, ::-1]])
    for image in (pair, pair[:, ::-1]):
        poses = model.predict(image)
        assert sorted(poses.boxes[:, 0] > photo.shape[1]) == [False, True]
        assert poses.scores[0] > poses.scores[1]
