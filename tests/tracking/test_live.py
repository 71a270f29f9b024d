from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest

import slempose as sp
from tests.actors import RED, Poser, Spotter, Sure, frame

LEFT_WRIST = 3


class Erring(Poser):
    """`spoil` changes the joints of each frame in turn."""

    def __init__(self, spoil):
        super().__init__()
        self.spoil = spoil

    def estimate(self, image, box):
        estimate = super().estimate(image, box)
        return replace(estimate, keypoints=self.spoil(self.estimates - 1, estimate.keypoints))


def wrists(model, xs, live=True):
    results = sp.track([frame({RED: x}) for x in xs], model=model, live=live)
    return np.array([poses.keypoints[0, LEFT_WRIST, 0] for poses in results]) - xs


@pytest.mark.parametrize("kind", [Spotter, Poser])
def test_each_frame_is_answered_at_once_from_a_reused_buffer(kind):
    tracker, buffer = sp.Tracker(kind(), fps=10), frame({})
    for t in range(12):
        buffer[:] = frame({RED: 20 + 3 * t})
        poses = tracker.update(buffer)
        assert (poses.frame, poses.time, poses.ids()) == (t, t / 10, [0])
        assert poses.boxes[0, 0] == pytest.approx(20 + 3 * t, abs=1)


def test_uneven_frames_take_their_times_which_must_grow():
    tracker = sp.Tracker(Poser())
    assert [tracker.update(frame({RED: 20}), time=time).ids() for time in (5, 5.01, 9)] == [[0]] * 3
    for time in (9, np.nan):
        with pytest.raises(sp.InputError, match="grows"):
            tracker.update(frame({}), time=time)


def test_the_box_that_is_looked_in_moves_only_when_it_no_longer_fits():
    def boxes_looked_in(xs):
        model, lefts = Poser(), set()
        model.observe = lambda moment, box: lefts.add(box[0]) or model.estimate(moment.image, box)
        tracker = sp.Tracker(model)
        assert [tracker.update(frame({RED: x})).boxes[0, 0] for x in xs] == xs
        return len(lefts)

    assert boxes_looked_in([50, 51] * 10) == 1
    assert 3 < boxes_looked_in(list(range(50, 90))) < 20


def test_a_box_that_is_too_small_for_one_frame_keeps_its_size_and_its_neck():
    model = Poser()

    def observe(moment, box):
        estimate = model.estimate(moment.image, box)
        return replace(estimate, box=estimate.box + (model.estimates == 9) * np.array([5, 0, -5, -15]))

    model.observe = observe
    tracker = sp.Tracker(model)
    boxes = np.array([tracker.update(frame({RED: 50})).boxes[0] for _ in range(12)])
    assert 0 < np.ptp(boxes[:, 2] - boxes[:, 0]) < 3
    assert boxes[:, ::2].mean(axis=1) == pytest.approx(boxes[0, ::2].mean())
    assert np.ptp(boxes[:, 1]) == 0


def test_jitter_is_damped_and_steady_motion_is_not_late(rng):
    misses = (
        wrists(Erring(lambda _, points: points + rng.normal(0, 0.7, points.shape)), np.arange(20, 140, 2))
        - 32
    )
    assert np.abs(np.diff(misses[10:], 2)).mean() < 0.9  # 1.37 without the filter
    assert abs(misses[10:].mean()) < 0.3


@pytest.mark.parametrize(("confidence", "least", "most"), [(0.95, 30, 40), (0.3, 0, 4)])
def test_a_sure_leap_is_followed_and_a_doubtful_one_is_not(confidence, least, most):
    model = Erring(lambda t, points: points + 40 * (t == 9) * (np.arange(7) == LEFT_WRIST)[:, None])
    model.calibration = Sure(confidence)
    assert least < wrists(model, np.full(10, 50))[9] - 32 < most


@pytest.mark.parametrize("live", [True, False])
def test_sides_do_not_flicker(live):
    order = Poser.skeleton.mirror_order
    model = Erring(lambda t, points: points[order] if t in (8, 15, 16, 24) else points)
    assert wrists(model, np.full(30, 50), live) == pytest.approx(32)


def test_sides_that_were_wrong_at_first_are_put_right_in_one_step():
    order = Poser.skeleton.mirror_order
    found = wrists(Erring(lambda t, points: points[order] if t < 4 else points), np.full(20, 50))
    assert set(found.round(3)) == {0, 32}
    assert found[10:] == pytest.approx(32)


def test_a_model_of_separate_limbs_is_steadied_too():
    model = Spotter()
    model.estimate = lambda image, box: replace(
        Spotter.estimate(model, image, box), limbs=np.full((4, 2, 2), box[0])
    )
    tracker = sp.Tracker(model)
    last = [tracker.update(frame({RED: 20 + t})) for t in range(5)][-1]
    assert last.limbs == pytest.approx(last.keypoints[0, 0, 0], abs=0.1)


def test_the_bundled_model_follows_a_real_person():
    photo = sp.read_image(files("slempose") / "pictures/astronaut.jpg")
    tracker, nose = sp.Tracker(), sp.load_model().predict(photo).keypoints[0, 0]
    for shift in range(0, 40, 4):
        poses = tracker.update(np.roll(photo, shift, axis=1))
        assert poses.ids() == [0]
        assert poses.keypoints[0, 0] == pytest.approx(nose + np.array([shift, 0]), abs=12)
