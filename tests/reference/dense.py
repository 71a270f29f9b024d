import numpy as np
from scipy.special import logsumexp


def pair_scores(edge, shape):
    """(parent states, child states), for states numbered in row-major order."""
    types, rows, columns = np.indices(shape).reshape(3, -1)
    points = np.stack([columns, rows], axis=1)
    springs = (shape[0], shape[0], 2) if edge.springs_of == "pair" else (shape[0], 2)
    owner = {"parent": types[:, None], "child": types[None], "pair": (types[:, None], types[None])}
    stiffness, rest = (
        np.broadcast_to(each, springs)[owner[edge.springs_of]] for each in (edge.stiffness, edge.rest)
    )
    penalty = (stiffness * (points[None] - points[:, None] - rest) ** 2).sum(-1)
    return np.broadcast_to(edge.type_scores, (shape[0], shape[0]))[types[:, None], types[None]] - penalty


def distance_transform(scores, stiffness, rest):
    for _ in range(2):
        cells = np.arange(scores.shape[1])
        scores = (scores[:, None] - stiffness * (cells - cells[:, None] - rest) ** 2).max(axis=2).T
    return scores


def every_pose(scores, parents, edges):
    """The score of every pose, with one axis per part."""
    states = np.indices([scores[0].size] * len(scores), sparse=True)
    total = sum(part.ravel().astype(float)[state] for part, state in zip(scores, states, strict=True))
    for child, parent in enumerate(parents):
        if parent >= 0:
            total = total + pair_scores(edges[child], scores.shape[1:])[states[parent], states[child]]
    return total


def max_marginals(poses):
    return np.stack([np.moveaxis(poses, i, 0).reshape(len(poses), -1).max(1) for i in range(poses.ndim)])


def marginals(poses):
    chances = np.exp(poses - logsumexp(poses))
    return np.stack([np.moveaxis(chances, i, 0).reshape(len(poses), -1).sum(1) for i in range(poses.ndim)])


def poses_near(states, shape, radius):
    """Indexes `every_pose` with those that `k_best` does not count as different from `states`."""
    gaps = np.abs(np.indices(shape).reshape(3, -1).T - states[:, None])
    return np.ix_(*(gaps[..., 1:].max(-1) < radius if radius else gaps.max(-1) == 0))


def prune(values, alpha):
    live = values[values > -np.inf]
    return values >= alpha * live.max() + (1 - alpha) * live.mean()
