import cv2
import numpy as np
import pytest

from slempose.pose.limbs import grid, windows
from slempose.pose.limbs.prior import LimbPrior
from slempose.pose.limbs.templates import LinearDetector

BOX = np.array([130.0, 90, 190, 180])


@pytest.fixture
def crop(rng):
    noise = rng.integers(0, 256, (40, 40, 3), dtype=np.uint8)
    return cv2.resize(noise, (windows.CROP_SIDE,) * 2, interpolation=cv2.INTER_CUBIC)


def random_states(rng, count):
    return np.stack([rng.integers(0, n, (count, 6)) for n in (24, 80, 80)], axis=-1)


def test_states_survive_the_trip_to_sticks_and_back_mirrored_too(rng):
    states = random_states(rng, 20)
    sticks = grid.to_sticks(states, 15.0)
    np.testing.assert_array_equal(grid.nearest_states(sticks), states)
    flipped = grid.nearest_states(grid.mirrored(sticks))[:, grid.MIRROR_PARTS]
    np.testing.assert_array_equal(
        flipped, np.stack([-states[..., 0] % 24, states[..., 1], 79 - states[..., 2]], -1)
    )


def test_the_crop_and_the_grid_agree_on_where_a_point_is():
    image = np.zeros((300, 320, 3), np.uint8)
    image[149:152, 199:202] = 255
    brightness = windows.crop_subject(image, BOX)[..., 0].astype(float)
    centroid = (np.indices(brightness.shape) * brightness).sum(axis=(1, 2))[::-1] / brightness.sum()
    np.testing.assert_allclose(
        centroid, windows.to_crop(grid.placement(BOX).from_image([200, 150])), atol=0.1
    )


def test_hog_channels_are_permuted_rightly(crop):
    describe = windows.HOG.describe
    np.testing.assert_allclose(windows.HOG.turned(describe(crop)), describe(crop[::-1, ::-1]), atol=1e-4)
    # Only exactly vertical gradients differ, since they lie between two bins.
    assert np.abs(windows.HOG.mirrored(describe(crop)) - describe(crop[:, ::-1])).mean() < 0.004


@pytest.mark.parametrize(("number", "angle"), [(0, 23), (1, 11), (1, 13), (2, 0), (2, 5), (3, 14), (3, 21)])
def test_a_window_is_found_where_it_was_cut(crop, number, angle):
    state = np.array([angle, 31, 46])
    detectors = []
    for window in windows.WINDOWS:
        template = windows.cut_windows(crop, grid.to_sticks(state[None], 1.0), window, windows.HOG)[0]
        detectors.append(LinearDetector(template - template.mean(axis=(0, 1)), window, windows.HOG))
    parts = windows.WINDOWS[number].parts
    for part, image, expected in zip(
        parts, (crop, crop[:, ::-1]), (state, [-angle % 24, 31, 79 - 46]), strict=False
    ):
        scores = windows.score_limbs(np.ascontiguousarray(image), detectors, windows.HOG)[part]
        found = np.unravel_index(scores.argmax(), scores.shape)
        assert found[0] == expected[0]
        assert np.abs(np.subtract(found, expected)).max() <= 1


def test_springs_rest_at_the_end_of_a_rigid_parent(rng):
    sticks = grid.to_sticks(random_states(rng, 300), 15.0)
    for upper, fore in [(2, 4), (3, 5)]:
        sticks[:, fore] += sticks[:, upper, 1:] - sticks[:, fore, :1]
    prior = LimbPrior.fit(sticks)
    np.testing.assert_allclose(prior.rests[grid.LEFT_FOREARM], 15 * grid.ALONG, atol=1e-6)
    np.testing.assert_allclose(prior.lengths, 15)
    assert prior.variances[grid.LEFT_FOREARM].max() < prior.variances[grid.HEAD].min()
