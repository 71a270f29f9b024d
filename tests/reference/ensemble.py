"""Ensembles of trees over time, by scoring every assignment. Axis `frame * joints + joint` is a variable."""

import numpy as np


def all_scores(tree):
    joints = len(tree.scores[0])
    total = np.zeros([len(values) for frame in tree.scores for values in frame])
    states = np.indices(total.shape).reshape(-1, joints, *total.shape)
    for frame, here in enumerate(states):
        for joint in range(joints):
            total += tree.scores[frame][joint][here[joint]]
        for edge, (first, second) in enumerate(tree.edges):
            total += tree.pair_scores[frame][edge][here[first], here[second]]
        if tree.tracked is not None and frame > 0:
            total += tree.time_scores[frame - 1][states[frame - 1, tree.tracked], here[tree.tracked]]
    return total


def agreed_on(tables, variables):
    """The best total for each choice of these variables, when the trees may differ on all others."""
    return sum(table.max(tuple(set(range(table.ndim)) - set(variables))) for table in tables)


def argmax(table):
    return [int(state) for state in np.unravel_index(table.argmax(), table.shape)]
