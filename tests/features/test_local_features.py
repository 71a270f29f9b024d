import numpy as np
import pytest

from slempose._core import local_features
from tests.reference import local_features as reference


@pytest.mark.parametrize(
    ("shape", "side", "step"),
    [((31, 45), 4, 6), ((40, 29), 6, 6), ((25, 26), 8, 1), ((9, 11), 1, 3), ((12, 50), 4, 2)],
)
def test_dense_sift_equals_its_definition(instruction_set, rng, shape, side, step):
    image = rng.random(shape, np.float32)
    descriptors, centres = local_features.dense_root_sift(image[None], [side], step)
    np.testing.assert_allclose(descriptors**2, reference.dense_root_sift(image, side, step) ** 2, atol=2e-5)
    assert len(centres) == len(descriptors)
    assert (centres >= 1.5 * side).all() and (centres <= np.array(shape[::-1]) - 1 - 1.5 * side).all()


def test_a_flat_patch_gives_zeros_and_no_word():
    descriptors, _ = local_features.dense_root_sift(np.full((1, 20, 20), 0.5, np.float32), [4], 4)
    assert descriptors.shape == (4, 128) and not descriptors.any()
    assert (local_features.nearest_centres(descriptors, np.ones((3, 128))) == -1).all()


@pytest.mark.parametrize(("count", "words"), [(1, 1), (7, 5), (500, 37)])
def test_vlad_equals_its_definition(instruction_set, threads, rng, count, words):
    rows, centres = rng.random((count, 16), np.float32), rng.random((words, 16), np.float32)
    bases = np.linalg.qr(rng.normal(size=(words, 16, 16)))[0].astype(np.float32)
    encoded = local_features.vlad(rows, centres, bases, 0.5)
    np.testing.assert_allclose(encoded, reference.vlad(rows, centres, bases), atol=1e-4)
    threads(3)
    assert np.array_equal(local_features.vlad(rows, centres, bases, 0.5), encoded)


def test_nan_still_gives_a_word_that_exists(instruction_set):
    assert 0 <= local_features.nearest_centres(np.full((1, 8), np.nan), np.eye(3, 8))[0] < 3


@pytest.mark.parametrize(
    "call",
    [
        lambda: local_features.dense_root_sift(np.zeros((1, 20, 20)), [0], 4),
        lambda: local_features.dense_root_sift(np.zeros((1, 20, 20)), [4, 6], 4),
        lambda: local_features.nearest_centres(np.zeros((2, 8)), np.zeros((0, 8))),
        lambda: local_features.nearest_centres(np.zeros((2, 8)), np.zeros((2, 16))),
        lambda: local_features.vlad(np.zeros((2, 8)), np.zeros((2, 8)), np.zeros((1, 8, 8)), 0.5),
    ],
)
def test_sizes_are_checked(call):
    with pytest.raises(ValueError):
        call()
