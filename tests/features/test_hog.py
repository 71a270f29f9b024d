import numpy as np
import pytest

from slempose._core import hog
from tests.reference import hog as reference


@pytest.mark.parametrize(
    ("height", "width", "cell"),
    [(40, 48, 8), (29, 37, 4), (31, 23, 5), (20, 45, 6), (9, 9, 3), (1, 1, 8), (8, 40, 8)],
)
@pytest.mark.parametrize("levels", [3, 256])
def test_hog_matches_its_twin(rng, instruction_set, height, width, cell, levels):
    image = rng.integers(0, levels, (height, width, 3), dtype=np.uint8)
    np.testing.assert_allclose(hog.hog(image, cell), reference.hog(image, cell), atol=1e-5)


def test_a_blank_image_has_no_features():
    assert not hog.hog(np.full((32, 32, 3), 90, np.uint8), 8).any()


@pytest.mark.parametrize("count", range(1, 8))
@pytest.mark.parametrize(("columns", "channels"), [(3, 32), (17, 32), (11, 9), (8, 1)])
def test_filter_responses_match_their_twin(rng, instruction_set, count, columns, channels):
    features, filters = rng.normal(size=(7, columns, channels)), rng.normal(size=(count, 2, 3, channels))
    expected = reference.filter_responses(features, filters)
    np.testing.assert_allclose(hog.filter_responses(features, filters), expected, atol=1e-4)


def test_a_filter_larger_than_the_map_has_no_responses():
    assert hog.filter_responses(np.zeros((2, 9, 8)), np.zeros((1, 5, 5, 8))).shape == (1, 0, 5)


def test_mismatched_input_is_refused():
    with pytest.raises(ValueError, match="channels"):
        hog.filter_responses(np.zeros((9, 9, 8)), np.zeros((1, 5, 5, 7)))
    with pytest.raises(ValueError, match="three colours"):
        hog.hog(np.zeros((32, 32, 4), np.uint8), 8)
    with pytest.raises(ValueError, match="cell"):
        hog.hog(np.zeros((32, 32, 3), np.uint8), 0)
