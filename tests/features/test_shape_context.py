import numpy as np
import pytest

from slempose._core.shape_context import shape_context
from tests.reference import shape_context as reference


@pytest.mark.parametrize(("cell", "density"), [(2, 0.3), (6, 0.01), (6, 0.2), (10, 1.0)])
def test_matches_the_slow_twin(instruction_set, cell, density):
    random = np.random.default_rng(cell)
    shape = (7 * cell + 1, 15 * cell)
    edges = (random.random(shape) < density).astype(np.uint8)
    dx, dy = random.integers(-1000, 1000, (2, *shape), np.int16)
    expected = reference.shape_context(edges, dx, dy, cell)
    np.testing.assert_allclose(shape_context(edges, dx, dy, cell), expected, atol=0.51)


def test_counts_do_not_overflow_when_every_pixel_has_one_orientation():
    edges, dx = np.ones((50, 400), np.uint8), np.ones((50, 400), np.int16)
    expected = reference.shape_context(edges, dx, 0 * dx, 10)
    np.testing.assert_allclose(shape_context(edges, dx, 0 * dx, 10), expected, atol=0.51)


def test_sizes_are_checked():
    edges = np.zeros((40, 12), np.uint8)
    assert shape_context(edges, edges, edges, 4).shape == (96, 6, 0)
    with pytest.raises(ValueError, match="differ in shape"):
        shape_context(edges, edges[1:], edges, 2)
    with pytest.raises(ValueError, match="cell"):
        shape_context(edges, edges, edges, 12)
