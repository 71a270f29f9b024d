"""`BoostedClassifier` beside LightGBM, on synthetic real rows. Each bins them itself, on one thread."""

import numpy as np
import pytest
from sklearn.datasets import make_classification

from slempose.learning import BoostedClassifier

ROWS, FEATURES = 50_000, 50


@pytest.mark.parametrize(("rounds", "depth"), [(100, 2), (200, 4)])
def test_training(rounds, depth, compare, report):
    lightgbm = pytest.importorskip("lightgbm")
    x, y = make_classification(2 * ROWS, FEATURES, n_informative=15, flip_y=0.05, random_state=0)
    ours = BoostedClassifier(rounds, depth)
    theirs = lightgbm.LGBMClassifier(
        n_estimators=rounds,
        max_depth=depth,
        num_leaves=2**depth,
        learning_rate=ours.learning_rate,
        n_jobs=1,
        verbose=-1,
    )
    peer = {"LightGBM": lambda: theirs.fit(x[:ROWS], y[:ROWS])}
    compare(lambda: ours.fit(x[:ROWS], y[:ROWS]), peer, rounds=3, at_least=1.5)
    own, other = (100 * np.mean(each.predict(x[ROWS:]) != y[ROWS:]) for each in (ours, theirs))
    assert report(f"test error, {own:.2f}%, less LightGBM's", own - other, "points", at_most=1) <= 1
