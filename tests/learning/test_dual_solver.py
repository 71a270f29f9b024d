import numpy as np
import pytest

from slempose._core.dual_solver import DualSolver
from tests.reference.dual_solver import solve_primal


def random_prior(rng, length):
    root = rng.normal(size=(3, 3))
    return {
        "filters": rng.normal(0, 0.1, (3, length)),
        "coupling": root @ root.T / 3 + 0.3 * np.eye(3),
        "scalars": rng.normal(0, 0.1, 4),
        "variances": rng.uniform(0.5, 2, 4),
        "floors": np.array([0.2, 0, -np.inf, -np.inf]),
    }


def random_example(rng, length, candidates=3):
    # Whole multiples of a 127th of the largest value lose nothing when they are kept to 8 bits.
    patches = rng.integers(-127, 128, (candidates, 2, length)) / 127
    patches[..., 0] = rng.choice([-1, 1], (candidates, 2))
    return {
        "filter_ids": rng.integers(-1, 3, (candidates, 2)),
        "patches": patches / np.sqrt(length),
        "scalar_ids": rng.integers(-1, 4, (candidates, 3)),
        "values": rng.normal(size=(candidates, 3)),
        "losses": np.append(0, rng.uniform(0, 2, candidates - 1)),
        "cost": rng.uniform(0.1, 1),
    }


@pytest.mark.parametrize(("seed", "length"), [(0, 1), (1, 4), (2, 5), (3, 35)])
def test_it_reaches_the_optimum_of_the_primal(seed, length, instruction_set):
    rng = np.random.default_rng(seed)
    prior = random_prior(rng, length)
    examples = [random_example(rng, length, candidates) for candidates in (1, 2, 2, 3, 3, 4, 5, 3)]
    solver = DualSolver(**prior)
    for example in examples:
        solver.add(**example)
    assert solver.visit(range(len(solver))) > 1
    solver.visit(rng.integers(len(solver), size=5000))
    assert solver.visit(range(len(solver))) < 1e-3
    np.testing.assert_allclose(
        np.append(solver.filters(), solver.scalars()), solve_primal(prior, examples), atol=2e-3
    )


def test_a_rival_with_the_features_of_the_truth_changes_nothing(rng):
    prior, example = random_prior(rng, 4), random_example(rng, 4, 2)
    for name in ("filter_ids", "patches", "scalar_ids", "values"):
        example[name][1] = example[name][0]
    solver = DualSolver(**prior)
    solver.add(**example)
    solver.visit([0])
    assert solver.visit([0]) == 0
    np.testing.assert_allclose(solver.filters(), prior["filters"], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("filter_ids", lambda a: a + 4, "does not exist"),
        ("scalar_ids", lambda a: a - 9, "does not exist"),
        ("patches", lambda a: a[..., 1:], "do not fit"),
        ("patches", lambda a: a * np.nan, "NaN"),
        ("values", lambda a: a[1:], "do not fit"),
        ("values", lambda a: a + np.inf, "infinity"),
        ("losses", lambda a: a + 1, "truth"),
        ("cost", lambda a: 0, "positive"),
    ],
)
def test_a_bad_example_is_refused_and_not_kept(rng, name, spoil, message):
    solver, example = DualSolver(**random_prior(rng, 4)), random_example(rng, 4)
    with pytest.raises(ValueError, match=message):
        solver.add(**example | {name: spoil(example[name])})
    with pytest.raises(ValueError, match="no such example"):
        solver.visit([0])


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("coupling", np.triu, "symmetric"),
        ("coupling", lambda a: a[1:], "a row and a column"),
        ("variances", np.negative, "negative"),
        ("floors", lambda a: a[1:], "a variance and a floor"),
        ("filters", lambda a: a * np.nan, "NaN"),
    ],
)
def test_a_bad_prior_is_refused(rng, name, spoil, message):
    prior = random_prior(rng, 4)
    with pytest.raises(ValueError, match=message):
        DualSolver(**prior | {name: spoil(prior[name])})
