import numpy as np
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

import slempose as sp
from slempose._core import exemplar_svm
from slempose.retrieval import baselines


@pytest.fixture
def rows(rng):
    return normalize(rng.normal(size=(125, 12)) * np.linspace(0.3, 2, 12) + 0.5)


@pytest.fixture(params=["on rows", "on the Gram matrix"])
def route(request, monkeypatch):
    monkeypatch.setattr(baselines, "_GRAM_BREAK_EVEN", np.inf if request.param == "on rows" else 0)


def scikit_learn_svm(exemplar, pool, ridge):
    weights = np.append(1, np.full(len(pool), 1 / len(pool)))
    svm = SVC(kernel="linear", C=1 / (2 * ridge), tol=1e-6)
    return normalize(svm.fit(np.vstack([exemplar, pool]), [1] + [-1] * len(pool), weights).coef_)[0]


@pytest.mark.parametrize("count", [120, 6])
def test_whitening_equals_scikit_learns(rows, count):
    pool, x = rows[:count], rows[120:]
    expected = normalize(PCA(min(12, count - 1), whiten=True).fit(pool).transform(x))
    np.testing.assert_allclose(sp.Whitening().fit(pool).similarity(x, x), expected @ expected.T, atol=1e-4)


@pytest.mark.parametrize("ridge", [1e-3, 3e-2])
def test_the_exemplar_svm_finds_scikit_learns_solution(rows, route, instruction_set, ridge):
    pool, x = rows[:120], rows[120:]
    expected = [scikit_learn_svm(exemplar, pool, ridge) for exemplar in x]
    assert (sp.ExemplarSvm(ridge=ridge).fit(pool).transform(x) * expected).sum(axis=1).min() > 0.999


def test_order_two_repeats_on_negatives_encoded_without_themselves(rows, route):
    pool, x = rows[:40], rows[120:]
    # Ours divides the loss by all 40 rows, of which the exemplar's own adds a constant.
    encoded = np.array([scikit_learn_svm(pool[i], np.delete(pool, i, 0), 0.01 * 40 / 39) for i in range(40)])
    expected = [scikit_learn_svm(scikit_learn_svm(exemplar, pool, 0.01), encoded, 0.01) for exemplar in x]
    found = sp.ExemplarSvm(order=2, ridge=0.01, steps=30_000).fit(pool).transform(x)
    assert (found * expected).sum(axis=1).min() > 0.995


def test_threads_change_nothing(rows, route, threads):
    svm = sp.ExemplarSvm(steps=2000).fit(rows[:60])
    alone = svm.transform(rows)
    threads(3)
    assert np.array_equal(svm.transform(rows), alone)


@pytest.mark.parametrize("encoder", [sp.Whitening(), sp.ExemplarSvm(steps=100)], ids=repr)
def test_bad_rows_are_refused_by_name(encoder, rows):
    with pytest.raises(sp.InputError, match="not fitted"):
        clone(encoder).transform(rows)
    fitted = clone(encoder).fit(rows)
    with pytest.raises(sp.InputError, match="11 dimensions"):
        fitted.transform(rows[:, 1:])
    rows[7, 2] = np.nan
    with pytest.raises(sp.InputError, match="row 7 of negatives"):
        fitted.fit(rows)
    assert np.isfinite(clone(encoder).fit(np.ones((3, 12))).similarity(rows[:2], rows[:2])).all()


@pytest.mark.parametrize("setting", [{"order": 3}, {"ridge": 0}, {"steps": 0}])
def test_impossible_parameters_are_refused(setting, rows):
    with pytest.raises(sp.InputError, match=next(iter(setting))):
        sp.ExemplarSvm(**setting).fit(rows)


def test_a_step_outside_the_pool_is_refused():
    with pytest.raises(ValueError, match="does not exist"):
        exemplar_svm.directions(np.ones((2, 3)), np.ones((1, 3)), [2], 1.0)
