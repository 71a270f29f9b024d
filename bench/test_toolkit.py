"""`k_best` and `cascade`, beside `max_product` on the same scores."""

import numpy as np
import pytest

import slempose
from bench.grid_models import models_of, on_all, ps_models
from slempose.inference import cascade, k_best, max_product

LEAST_EXACT = {0: 99, 0.3: 99, 0.5: 99}
"""By alpha, in percent of the frames."""


@pytest.mark.parametrize("maps", ["ps", "random"])
@pytest.mark.parametrize("radius", [0, 2, 5])
def test_twenty_best_poses(maps, radius, request, compare):
    models = models_of(maps, request)
    peer = {"the max-marginals": on_all(max_product, models, max_marginals=True)}
    compare(on_all(k_best, models, k=20, radius=radius), peer, rounds=7, at_least=1 / 3)


@pytest.mark.parametrize("alpha", LEAST_EXACT)
def test_cascade_time(alpha, request, compare):
    models = models_of("ps", request)
    peers = {
        "max_product": on_all(max_product, models),
        "max_product with max-marginals": on_all(max_product, models, max_marginals=True),
    }
    compare(on_all(cascade, models, alpha=alpha), peers, rounds=7)


def test_cascade_is_exact_on_buffy(data, report):
    frames = slempose.read_pose_dataset(data / "buffy").test
    outcomes = {alpha: [] for alpha in LEAST_EXACT}
    for model in ps_models((slempose.read_image(each.image), each) for each in frames):
        best = max_product(*model)
        for alpha, seen in outcomes.items():
            found = cascade(*model, alpha=alpha)
            seen.append(
                (
                    np.array_equal(found.states, best.states),
                    found.levels[-1].survivors.sum() / len(best.states),
                )
            )
    shares = {}
    for alpha, seen in outcomes.items():
        exact, kept = np.mean(seen, axis=0)
        what = f"of {len(frames)} frames exact at alpha {alpha}, with {kept:.0f} states left for a part"
        shares[alpha] = report(what, 100 * exact, "%", at_least=None if alpha else 95)
    assert all(shares[alpha] >= least for alpha, least in LEAST_EXACT.items())
