"""A model holds its locator, and can be given any other."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import slempose as sp
from slempose.pose.boxes import merge_overlapping, overlaps, to_subject
from slempose.pose.registry import BUNDLED_FOLDER, LOCATORS

PHOTO = sp.read_image(Path(sp.__file__).parent / "pictures/astronaut.jpg")


class Middle(sp.Locator):
    box_kind = "torso"

    def locate(self, image):
        return sp.Detections(np.array([[130.0, 220, 330, 510]]), np.array([0.8]))


@dataclass
class Stored(Middle):
    kind = "middle"
    score: float

    def locate(self, image):
        return super().locate(image)._replace(scores=np.array([self.score]))

    def state(self):
        return {"score": self.score}

    @classmethod
    def from_state(cls, stored):
        return cls(stored.value("score", float))


@pytest.mark.parametrize("name", ["mean-pose", "fast"])
def test_a_new_locator_needs_one_method(name, tmp_path):
    bundled = sp.load_model(name)
    model = bundled.with_locator(Middle())
    found, boxed = model.predict(PHOTO), bundled.predict(PHOTO, boxes=[130, 220, 330, 510])
    np.testing.assert_allclose(found.keypoints, boxed.keypoints)
    assert not isinstance(bundled.locator, Middle)
    assert [len(poses) for poses in sp.track([PHOTO] * 3, model=model)] == [1] * 3
    with pytest.raises(sp.InputError, match="with a Middle cannot be saved"):
        model.save(tmp_path / "m")


def test_a_model_is_saved_with_its_locator(tmp_path, monkeypatch):
    sp.load_model("mean-pose").with_locator(Stored(0.25)).save(tmp_path / "m")
    with pytest.raises(sp.FormatError, match="locator 'middle' is unknown"):
        sp.load_model(tmp_path / "m")
    monkeypatch.setitem(LOCATORS, "middle", Stored)
    assert sp.load_model(tmp_path / "m").locate(PHOTO).scores.tolist() == [0.25]


@pytest.mark.parametrize("name", sp.bundled_models())
def test_no_bundled_model_depends_on_another_file(name, monkeypatch):
    monkeypatch.setattr("slempose.pose.locators.hog.detector.BUNDLED_PATH", Path("gone"))
    monkeypatch.setattr("slempose.pose.registry.BUNDLED_FOLDER", Path("gone"))
    try:
        assert len(sp.load_model(BUNDLED_FOLDER / f"{name}.model").locate(PHOTO).boxes) == 1
    except sp.MissingExtraError as error:
        pytest.skip(str(error))


def test_a_classical_model_can_find_people_as_fast_does(tmp_path):
    side_on = Path(sp.__file__).parent / "pictures/photographer.jpg"
    fast = sp.load_model()
    sp.load_model("mean-pose").with_locator(fast).save(tmp_path / "m")
    np.testing.assert_allclose(
        sp.load_model(tmp_path / "m").predict(side_on).boxes, fast.predict(side_on).boxes
    )


def test_fast_can_take_the_hog_detector():
    fast = sp.load_model()
    with_hog = fast.with_locator(sp.load_model("ps")).predict(PHOTO)
    assert overlaps(with_hog.extents, fast.predict(PHOTO).extents).tolist() > [[0.7]]


def test_a_locator_tells_the_region_and_size_of_its_subject():
    torso = np.array([100.0, 100, 150, 175])
    np.testing.assert_allclose(Middle().region(torso), to_subject(torso, "torso"))
    assert Middle().scale(torso) == pytest.approx(270)
    assert Middle().giving("subject").scale(torso) == 75


@pytest.mark.parametrize("shape", [(1, 1), (3, 4000), (3000, 2), (4000, 6000)])
def test_the_learnt_locator_finds_nobody_in_a_blank_picture_of_any_shape(shape):
    assert len(sp.load_model().predict(np.full((*shape, 3), 128, np.uint8))) == 0


def test_overlapping_boxes_merge_into_the_best():
    boxes = np.array([[0.0, 0, 10, 10], [50, 0, 60, 10], [1, 0, 11, 10]])
    merged, scores = merge_overlapping(boxes, np.array([0.8, 0.7, 0.4]), 0.5)
    np.testing.assert_allclose(merged, [[0.2, 0, 10.2, 10], [50, 0, 60, 10]])
    assert scores.tolist() == [0.8, 0.7]
