"""k-means for a few thousand short rows, and soft memberships in its clusters."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2
from scipy.spatial.distance import cdist

Floats = NDArray[np.float64]

_RESTARTS, _STEPS = 8, 30


def k_means(rows: Floats, count: int, random: np.random.Generator) -> NDArray[np.intp]:
    """Each row's cluster, from the best of a few starts. No cluster is empty, and the largest is 0."""
    best, least = np.zeros(len(rows), np.intp), np.inf
    for _ in range(_RESTARTS):
        seeds = random.choice(len(rows), count, replace=False)
        centres, labels = k_means_from(rows, rows[seeds], _STEPS)
        if len(np.unique(labels)) < count:
            labels[seeds] = np.arange(count)
        if (spread := ((rows - centres[labels]) ** 2).sum()) < least:
            best, least = labels, spread
    return np.argsort(np.argsort(-np.bincount(best), kind="stable"))[best]


def k_means_from(rows: Floats, start: Floats, steps: int) -> tuple[Floats, NDArray[np.intp]]:
    """The centres, and each row's cluster. A centre that attracts no row stays where it is."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        centres, labels = kmeans2(rows, start, steps, minit="matrix")
    return centres, labels.astype(np.intp)


def cluster_means(values: Floats, labels: NDArray[np.intp]) -> Floats:
    columns = values.reshape(len(values), -1).T
    sums = np.column_stack([np.bincount(labels, column) for column in columns])
    return (sums / np.bincount(labels)[:, None]).reshape(-1, *values.shape[1:])


def memberships(rows: Floats, centres: Floats, softness: float) -> Floats:
    """(rows, centres), each row summing to 1: near centres share a row, within about `softness`."""
    distances = cdist(rows, centres, "sqeuclidean")
    weights = np.exp((distances.min(axis=1, keepdims=True) - distances) / (2 * softness**2))
    return weights / weights.sum(axis=1, keepdims=True)
