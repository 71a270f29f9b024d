"""Inference on lists of states, by scoring every pose."""

import numpy as np


def pose_scores(scores, parents, pair_scores):
    """The score of every pose, with one axis per part."""
    states = np.indices([len(each) for each in scores], sparse=True)
    total = sum(np.asarray(each)[state] for each, state in zip(scores, states, strict=True))
    for part, parent in enumerate(parents):
        if parent >= 0:
            total = total + pair_scores[part][states[parent], states[part]]
    return total


def max_marginals(total):
    return [np.moveaxis(total, part, 0).reshape(count, -1).max(1) for part, count in enumerate(total.shape)]
