"""Exemplar machines from their definition: one least-squares problem each, in explicit features."""

import numpy as np


def kernel_matrix(kernel, gamma, x, y):
    x, y = np.asarray(x, float), np.asarray(y, float)
    if callable(kernel):
        return kernel(x, y)
    if kernel == "intersection":
        return np.minimum(x[:, None], y[None]).sum(axis=2)
    if kernel == "gaussian":
        return np.exp(-gamma * ((x[:, None] - y[None]) ** 2).sum(axis=2))
    products = x @ y.T
    return products + gamma * products**2 if kernel == "poly" else products


def machine(exemplar, pool, ridge, theta=0.7):
    """The unit w that minimises theta (1 - w.x - b)^2 + mean (1 + w.x_i + b)^2 + ridge |w|^2."""
    count, dimensions = pool.shape
    design = np.vstack(
        [
            np.sqrt(theta) * np.append(exemplar, 1),
            np.column_stack([pool, np.ones(count)]) / np.sqrt(count),
            np.sqrt(ridge) * np.eye(dimensions, dimensions + 1),
        ]
    )
    targets = np.concatenate([[np.sqrt(theta)], np.full(count, -1 / np.sqrt(count)), np.zeros(dimensions)])
    w = np.linalg.lstsq(design, targets)[0][:-1]
    return w / np.linalg.norm(w)


def machines(exemplars, pool, ridge):
    return np.array([machine(each, np.asarray(pool, float), ridge) for each in np.asarray(exemplars, float)])


def similarity(kernel, gamma, ridge, pool, exemplars):
    """All pairs of exemplars, through features whose dot products are the kernel on these very rows."""
    rows = np.vstack([pool, exemplars])
    values, vectors = np.linalg.eigh(kernel_matrix(kernel, gamma, rows, rows))
    features = vectors * np.sqrt(values.clip(0))
    w = machines(features[len(pool) :], features[: len(pool)], ridge)
    return w @ w.T
