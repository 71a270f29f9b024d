"""Boosting by exhaustive search, and trees walked one row at a time."""

import numpy as np


def margins(trees, rows):
    total = np.zeros(len(rows))
    for features, thresholds, leaves in zip(trees.features, trees.thresholds, trees.leaves, strict=True):
        for i, row in enumerate(rows):
            node = 0
            while node < len(features):
                node = 2 * node + 1 + int(row[features[node]] > thresholds[node])
            total[i] += leaves[node - len(features)]
    return total


def _cost(labels, weights, by_error):
    net, total = weights @ labels, weights.sum()
    return total - abs(net) if by_error else total - net**2 / max(total, 1e-30)


def _leaves(rows, labels, weights, members, depth, discrete):
    """The rows of each leaf of the greedy tree."""
    if depth == 0 or len(members) < 10 or len(set(labels[members])) < 2:
        return [members]
    splits = [
        (members[column <= value], members[column > value])
        for column in rows[members].T
        for value in np.unique(column)
    ]
    by_error = discrete and depth == 1
    sides = min(splits, key=lambda sides: sum(_cost(labels[side], weights[side], by_error) for side in sides))
    return [leaf for side in sides for leaf in _leaves(rows, labels, weights, side, depth - 1, discrete)]


def boosted_margins(rows, positive, weights, rounds, depth, discrete, learning_rate):
    """The margins of the training rows."""
    labels, total = np.where(positive, 1.0, -1.0), np.zeros(len(rows))
    for _ in range(rounds):
        current = weights * np.exp(-labels * total)
        current /= current.sum()
        step = np.zeros(len(rows))
        for leaf in _leaves(rows, labels, current, np.arange(len(rows)), depth, discrete):
            step[leaf] = current[leaf] @ labels[leaf] / max(current[leaf].sum(), 1e-30)
        if discrete:
            error = current[np.sign(step) != labels].sum()
            step = np.sign(step) * np.log((1 - error) / error) / 2
        total += learning_rate * step
    return total
