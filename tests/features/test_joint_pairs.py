import numpy as np
import pytest

from slempose._core import joint_pairs as kernels
from tests.reference import joint_pairs as reference


def random_ends(rng, count):
    return (
        rng.integers((14, 11), size=(count, 2)),
        rng.integers(256, size=(count, 24)),
        rng.integers(4, size=(count, 2)),
    )


def test_histogram_distances_are_chi_squared(rng, instruction_set):
    first, second = (rng.multinomial(32, np.full(32, 1 / 32), count) / 32 for count in (5, 37))
    expected = ((first[:, None] - second) ** 2 / (first[:, None] + second + 1e-12)).sum(axis=2) / 2
    np.testing.assert_allclose(kernels.histogram_distances(first, second), 254 * expected, atol=0.51)


def test_patch_differences(rng, instruction_set):
    first, second = rng.integers(3, size=(5, 32)), rng.integers(3, size=(77, 32))
    np.testing.assert_array_equal(
        kernels.patch_differences(first, second), (first[:, None] != second).sum(axis=2)
    )


def test_point_distances_saturate(rng, instruction_set):
    first, second = rng.uniform(0, 80, (5, 2)), rng.uniform(0, 80, (41, 2))
    expected = 40 * np.linalg.norm(first[:, None] - second, axis=2) ** 0.5
    np.testing.assert_allclose(kernels.point_distances(first, second, 40), expected.clip(max=254), atol=0.51)


def test_limb_features(rng):
    starts, ends, maps = random_ends(rng, 15), random_ends(rng, 40), rng.integers(256, size=(12, 11, 14, 4))
    expected = [
        [reference.limb_features(start, end, maps, 8) for end in zip(*ends, strict=True)]
        for start in zip(*starts, strict=True)
    ]
    np.testing.assert_array_equal(kernels.limb_features(starts, ends, maps, 8).transpose(1, 2, 0), expected)
    with pytest.raises(ValueError, match="outside the maps"):
        kernels.limb_features(starts, ends, maps[:, :5], 8)


def test_lookup_sums(rng):
    features, tables = rng.integers(256, size=(4, 50)), rng.normal(size=(4, 256))
    expected = np.take_along_axis(tables, features, axis=1).sum(axis=0)
    np.testing.assert_allclose(kernels.lookup_sums(features, tables), expected, atol=1e-5)
