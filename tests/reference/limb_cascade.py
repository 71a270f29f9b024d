"""A cascade level, by listing every pose."""

import itertools

import numpy as np


def features(level, parents, lists, pose, width):
    """(parts, width): the one-hot features of a pose, or None if a pair is out of reach."""
    states, scores = (
        [each[kind][i].tolist() for each, i in zip(lists, pose, strict=True)] for kind in (0, 1)
    )
    result = np.zeros((len(parents), width))
    for part, found in enumerate(level.features(states, scores)):
        if parents[part] >= 0 and min(found) < 0:
            return None
        result[part, [feature for feature in found if feature >= 0]] = 1
    return result


def witnesses(level, parents, weights, lists):
    """Per part and state, the features of the best pose through it, or None."""
    best = [[None] * len(states) for states, _ in lists]
    for pose in itertools.product(*(range(len(states)) for states, _ in lists)):
        if (own := features(level, parents, lists, pose, weights.shape[1])) is None:
            continue
        for part, state in enumerate(pose):
            if best[part][state] is None or (own * weights).sum() > (best[part][state] * weights).sum():
                best[part][state] = own
    return best
