"""The features of one limb between two candidates."""

import numpy as np


def limb_features(start, end, maps, reach):
    """`start` and `end` are (node, scores by angle, nearby contours)."""
    step = end[0] - start[0]
    if np.linalg.norm(step) > reach:
        return [255, *[0] * 7]
    angle = round(np.degrees(np.arctan2(-step[0], step[1])) / 15) % 24
    offsets = np.outer(np.arange(1, 20, 2), step) / 20
    x, y = (start[0] + np.trunc(offsets + np.copysign(0.5, offsets))).astype(int).T
    means = maps[angle % 12, y, x].astype(int).sum(axis=0) // 10
    means[:2] = np.where(start[2] & end[2], means[:2].clip(1), 0)
    return [int(254 * np.linalg.norm(step) / reach + 0.5), angle, start[1][angle], end[1][angle], *means]
