"""The metrics give the published figures on the published predictions."""

import csv

import numpy as np
import pytest

from slempose.datasets import read_pose_dataset
from slempose.evaluation.pose import metrics


def table(path):
    return np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:].reshape(1016, -1, 2)


@pytest.mark.parametrize(
    ("columns", "accuracy", "area"), [([1, 4], 75.492, 47.179), ([2, 5], 57.874, 36.055)]
)
def test_modec_on_flic(data, columns, accuracy, area):
    truth = table(data / "published/flic_test_ground_truth_cropframe.csv")
    guesses = table(data / "published/flic_test_modec_paper_predictions_cropframe.csv")
    sizes = np.linalg.norm(truth[:, 0] - truth[:, 7], axis=1, keepdims=True)
    curve = metrics.accuracy_curve(100 * metrics.joint_errors(guesses, truth[:, :6])[:, columns] / sizes)
    assert (curve[-1], metrics.area_under(curve)) == pytest.approx((accuracy, area), abs=1e-3)


@pytest.mark.parametrize(
    ("dataset", "part", "expected"),
    [
        ("buffy", "uarm", (80.2, 81.9, 82.8)),
        ("buffy", "larm", (49.4, 55.5, 59.8)),
        ("pascal", "uarm", (63.6, 70.3, 73.8)),
        ("pascal", "larm", (31.1, 37.1, 41.4)),
    ],
)
def test_eichner_on_stickmen(data, dataset, part, expected):
    with (data / "published/stickmen_test_truth_and_eichner2009.csv").open() as file:
        rows = [row[5:] for row in csv.reader(file) if row[0] == dataset and row[4].endswith(part)]
    truth, guesses = np.array(rows, float).reshape(-1, 2, 2, 2).swapaxes(0, 1)
    found = [
        100 * metrics.correct_parts(guesses, truth, variant, unordered=True).mean()
        for variant in metrics.PCP_VARIANTS
    ]
    assert found == pytest.approx(expected, abs=0.051)


def test_flic_is_read_as_its_authors_scored_it(data):
    flic = read_pose_dataset(data / "flic")
    assert (len(flic.train), len(flic.test)) == (3987, 1016)
    arms = [f"{side}_{joint}" for side in ("left", "right") for joint in ("shoulder", "elbow", "wrist")]
    ours = np.array([example.points([*arms, "left_hip", "right_hip"]) for example in flic.test])
    shifts = ours - table(data / "published/flic_test_ground_truth_cropframe.csv")[:, :8]
    # Theirs are shifted into a crop and rounded, and a few are clipped to its lower edge.
    agree = np.ptp(shifts, axis=1) < 2.1
    assert agree[:, 0].all()
    assert agree[:, 1].mean() > 0.97
