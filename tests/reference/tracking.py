import itertools

import numpy as np


def pose_distance(points, weights, other_points, other_weights, mirror_order):
    gaps, products = [], []
    for joint, twin in enumerate(mirror_order):
        if np.isfinite([points[joint], other_points[joint]]).all():
            gap = np.linalg.norm(other_points - points[joint], axis=1)
            nearer = twin if gap[twin] < gap[joint] else joint
            gaps.append(gap[nearer])
            products.append(weights[joint] * other_weights[nearer])
    return np.average(gaps, weights=products) if sum(products) else np.inf


def best_total_gain(gains):
    rows, columns = gains.shape
    padded = np.hstack([gains, np.zeros((rows, rows))])
    choices = itertools.permutations(range(columns + rows), rows)
    return max(sum(padded[row, column] for row, column in enumerate(choice)) for choice in choices)


def filtered_joint(points, confidence, seconds, size, measurement, acceleration, outlier, leap):
    """One joint through time, with the textbook's matrices."""
    errors, drive = (measurement * size / confidence) ** 2, (acceleration * size) ** 2
    mean, covariance, path = np.array([points[0], (0, 0)]), np.diag([errors[0], drive]), [points[0]]
    for point, sure, error, t in zip(points[1:], confidence[1:], errors[1:], seconds[1:], strict=True):
        motion = np.array([[1, t], [0, 1]])
        mean = motion @ mean
        covariance = motion @ covariance @ motion.T + drive * np.array([[t**3 / 3, t**2 / 2], [t**2 / 2, t]])
        miss = np.sum((point - mean[0]) ** 2)
        covariance[0, 0] += leap * sure**4 * miss
        gain = covariance[:, 0] / (covariance[0, 0] + error + outlier * (1 - sure) ** 2 * miss)
        mean = mean + np.outer(gain, point - mean[0])
        covariance = covariance - np.outer(gain, covariance[0])
        path.append(mean[0])
    return np.array(path)


def cost_of_sides(exchanged, spans, weights, free_step, exchange_cost):
    changes = np.linalg.norm(np.diff(spans * np.where(exchanged, -1, 1)[:, None, None], axis=0), axis=2)
    steps = np.minimum(weights[1:], weights[:-1]) * (changes - free_step).clip(0)
    return np.nan_to_num(steps).mean(axis=1).sum() + exchange_cost * sum(exchanged)
