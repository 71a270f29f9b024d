import numpy as np
import pytest

import slempose as sp
from slempose.pose.boxes import overlaps
from slempose.pose.locators.hog.detector import UpperBodyDetector, bundled_detector
from slempose.pose.locators.hog.training import train_detector
from slempose.pose.training.run import TrainingRun
from tests.figures import background, empty_pictures


def test_a_trained_detector_finds_each_person_and_survives_saving(drawn, tmp_path, rng):
    run = TrainingRun(negatives=sorted(empty_pictures(tmp_path / "empty").iterdir()))
    train_detector(drawn.train, drawn.test[:2], run, trees=30).save(tmp_path / "drawn.detector")
    first, second = drawn.test[2:4]
    left, right = sp.read_image(first.image), sp.read_image(second.image)
    detector = UpperBodyDetector.load(tmp_path / "drawn.detector")
    boxes, scores = detector.locate(np.hstack([left, background(rng), right]))
    truth = np.array([first.box, second.box + 2 * left.shape[1] * np.array([1, 0, 1, 0])])
    assert overlaps(truth, boxes[:2]).max(axis=1).min() > 0.5
    assert (np.diff(scores) <= 0).all()


@pytest.mark.parametrize("shape", [(1, 1), (3, 4000), (3000, 2), (480, 640)])
def test_a_blank_picture_of_any_shape_holds_nobody(shape):
    poses = sp.load_model("ps").predict(np.full((*shape, 3), 128, np.uint8))
    assert poses.keypoints.shape == (0, 7, 2) and poses.records() == []


def test_the_bundled_detector_finds_real_people(data):
    examples = sp.read_pose_dataset(data / "flic").test[::50]
    found = [overlaps(e.box[None], bundled_detector().locate(sp.read_image(e.image))[0]) for e in examples]
    assert np.mean([each.max(initial=0) >= 0.3 for each in found]) >= 0.8
