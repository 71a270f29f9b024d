import json

import numpy as np
import pytest

import slempose as sp
from slempose.datasets.retrieval import from_groups
from slempose.evaluation.retrieval import metrics


def area_under_curve(scores, positives, ignored):
    ranking = [row for row in np.argsort(-scores, kind="stable") if row not in ignored]
    hits = np.cumsum([row in positives for row in ranking])
    return np.trapezoid([1, *hits / np.arange(1, len(hits) + 1)], [0, *hits / hits[-1]])


def test_it_is_the_trapezoidal_area_with_ties_and_junk(rng):
    for _ in range(50):
        scores, rows = rng.integers(0, 9, 20), rng.permutation(20)
        found = sp.mean_average_precision([scores], [rows[:5]], ignored=[rows[4:8]])
        assert found == pytest.approx(area_under_curve(scores, rows[:5], rows[4:8]))


def test_queries_in_blocks_score_the_same(rng, monkeypatch):
    dataset = from_groups("x", rng.normal(size=(12, 3)), [*"abc"] * 4)
    whole = metrics.precisions_by(np.inner, dataset)
    monkeypatch.setattr(metrics, "_SCORES_AT_ONCE", 60)
    np.testing.assert_allclose(metrics.precisions_by(np.inner, dataset), whole)


@pytest.mark.parametrize(
    ("scores", "positives", "cause"),
    [
        ([[np.nan, 1]], [[0]], "NaN"),
        ([[0, 1]], [[]], "no match"),
        ([[0, 1]], [[-1]], "column"),
        ([0, 1], [[0]], "shape"),
    ],
)
def test_bad_input_is_refused(scores, positives, cause):
    with pytest.raises(sp.InputError, match=cause):
        sp.mean_average_precision(scores, positives)


def test_a_results_file_counts_stated_ranks_without_the_query(tmp_path):
    (tmp_path / "holidays_images.dat").write_text("100000.jpg\n100001.jpg\n100002.jpg\n")
    (results := tmp_path / "results.dat").write_text("100000.jpg 0 100000.jpg 4 100001.jpg\n")
    assert metrics.score_holidays_results(tmp_path, results) == pytest.approx((0 + 1 / 4) / 2 / 2)
    results.write_text("100000.jpg 0 100000.jpg 4\n")
    with pytest.raises(sp.FormatError, match="line 1"):
        metrics.score_holidays_results(tmp_path, results)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("perfect_result", 1), ("he_wgc_result_200806", 0.74626), ("baseline_result_200806", 0.44629)],
)
def test_published_holidays_results(data, slempose, name, expected):
    finished = slempose(
        "eval", "retrieval", data / "holidays", "--results", data / f"holidays/{name}.dat", "--json"
    )
    assert json.loads(finished.out)["map"] == pytest.approx(expected, abs=5e-6)


def test_published_holidays_vectors(data):
    assert sp.evaluate_retrieval(data / "holidays/Holidays128D.mat").scores[0].map == pytest.approx(
        0.71565, abs=5e-6
    )
