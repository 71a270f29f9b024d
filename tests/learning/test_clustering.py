import numpy as np

from slempose.learning.clustering import k_means


def test_blobs_are_found_largest_first(rng):
    labels = np.repeat([2, 0, 1], [5, 30, 12])
    rows = 10 * np.eye(3)[labels] + rng.normal(0, 0.1, (len(labels), 3))
    np.testing.assert_array_equal(k_means(rows, 3, rng), labels)


def test_repeated_rows_leave_no_cluster_empty(rng):
    assert np.bincount(k_means(np.ones((6, 2)), 4, rng)).tolist() == [3, 1, 1, 1]
