import numpy as np


def mean_shift(chances, cells, bandwidth, steps=6):
    """Of maps that are bounded, or negligible at their border."""
    grid = np.indices(chances.shape[1:])[::-1].reshape(2, -1).T
    points = cells.astype(float)
    for _ in range(steps):
        squares = ((points[..., None, :] - grid) ** 2).sum(-1)
        weights = chances.reshape(len(chances), 1, -1) * np.exp(-squares / (2 * bandwidth**2))
        points = (weights @ grid / weights.sum(-1, keepdims=True)).clip(cells - bandwidth, cells + bandwidth)
    return points


def mass_near(chances, points, radius):
    rows, columns = np.indices(chances.shape[1:])
    distances = np.hypot(columns - points[:, :1, None], rows - points[:, 1:, None])
    return (chances * (radius + 0.5 - distances).clip(0, 1)).sum(axis=(1, 2))
