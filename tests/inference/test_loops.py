import numpy as np
import pytest

from slempose.inference.loops import decode_loops

TREE = [(1, 0), (1, 2), (5, 2), (3, 1), (4, 5)]
LADDER = [(0, 1), (2, 3), (4, 5), (0, 2), (2, 4), (1, 3), (3, 5)]


@pytest.mark.parametrize(("ends", "least_exact"), [(TREE, 40), (LADDER, 38)])
def test_nearly_always_matches_enumeration(rng, ends, least_exact):
    states, exact = np.indices([3] * 6, sparse=True), 0
    for _ in range(40):
        scores, pairs = rng.normal(size=(6, 3)), rng.normal(size=(len(ends), 3, 3))
        total = sum(own[state] for own, state in zip(scores, states, strict=True))
        total = total + sum(table[states[a], states[b]] for table, (a, b) in zip(pairs, ends, strict=True))
        exact += total[tuple(decode_loops(scores, ends, pairs))] == total.max()
    assert exact >= least_exact
