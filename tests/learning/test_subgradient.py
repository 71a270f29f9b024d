import numpy as np
import pytest

from slempose._core.subgradient import Descent, HingeSample, hinge_loss, minimise_hinge_loss
from tests.reference import subgradient as reference

WEIGHTS = 40
STATES = (3, 1, 4, 2, 3)
EDGES = [(0, 1), (2, 0), (2, 3)]  # The last variable stands alone.


def random_bins(rng):
    bins = [rng.integers(WEIGHTS, size=(features, 256)) for features in (2, 3)]
    bins[1][0, 200:] = -1
    return bins


def random_sample(rng):
    variables = [(0, rng.integers(256, size=(2, n)), np.r_[0, rng.random(n - 1)]) for n in STATES]
    pairs = [(1, a, b, rng.integers(256, size=(3, STATES[a], STATES[b]))) for a, b in EDGES]
    for *_, features in pairs:
        features[0, 0, 0] = 0
    return variables, pairs, rng.uniform(0.2, 1)


@pytest.mark.parametrize("seed", range(8))
def test_the_hinge_loss_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    sample, bins, weights = random_sample(rng), random_bins(rng), rng.normal(size=WEIGHTS)
    loss, gradient = hinge_loss(HingeSample(*sample), bins, weights)
    expected = reference.hinge_loss(sample, bins, weights)
    assert loss == pytest.approx(expected[0], abs=1e-4)
    np.testing.assert_allclose(gradient, expected[1], atol=1e-5)


@pytest.mark.parametrize("averaging", [0, 2])
def test_descent_matches_its_twin_and_lowers_the_loss(rng, averaging):
    samples, bins = [random_sample(rng) for _ in range(3)], random_bins(rng)
    smoothing = np.exp(-(np.subtract.outer(*[np.arange(WEIGHTS)] * 2) ** 2))
    schedule = np.arange(30) % 3, 0.1 / np.sqrt(1 + np.arange(30)), 0.1, averaging
    given = [HingeSample(*sample) for sample in samples]
    weights, losses = minimise_hinge_loss(given, bins, smoothing, Descent(*schedule))
    expected = reference.descend(
        lambda i, at: reference.hinge_loss(samples[i], bins, at), np.zeros(WEIGHTS), *schedule, smoothing
    )
    np.testing.assert_allclose(weights, expected[0], atol=1e-4)
    np.testing.assert_allclose(losses, expected[1], atol=1e-4)
    assert losses[-6:].mean() < 0.5 * losses[:3].mean()


def test_what_does_not_fit_is_refused(rng):
    (variables, pairs, _), bins = random_sample(rng), random_bins(rng)

    def train(pairs=pairs, order=(0,), weights=WEIGHTS):
        minimise_hinge_loss(
            [HingeSample(variables, pairs, 1)], bins, np.eye(weights), Descent(order, [1], 0, 0)
        )

    for fault, message in [
        ({"order": [1]}, "does not exist"),
        ({"order": [0, 0]}, "a sample and a rate"),
        ({"weights": 5}, "no weight"),
        ({"pairs": [pairs[0], pairs[0]]}, "loop"),
        ({"pairs": [(1, 0, 1, np.zeros((3, 1, 3)))]}, "two ends"),
        ({"pairs": [(1, 0, 1, np.full((3, 3, 1), 255))]}, "truth is forbidden"),
    ]:
        with pytest.raises(ValueError, match=message):
            train(**fault)
