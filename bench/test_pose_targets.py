"""The classical models' accuracy, which must stay at the manual's figures, and every model's calibration."""

import numpy as np
import pytest

from bench.pose import results_on
from slempose.pose.registry import bundled_models

# Elbow and wrist on FLIC; then public PCP of upper arm and forearm on Buffy.
FIGURES = {
    "llps": ((95.7, 88.9), (98.5, 92.6)),
    "cps": ((93.1, 83.5), (97.9, 88.3)),
    "yang-ramanan": ((85.9, 69.2), (97.0, 75.7)),
    "ps": ((81.4, 60.8), (96.6, 69.4)),
    "andriluka": ((73.9, 56.0), (95.1, 63.2)),
    "eichner": ((76.0, 53.9), (95.3, 61.7)),
    "stretchable": ((84.3, 75.4), (97.2, 84.3)),
    "mean-cluster": ((81.6, 61.2), (97.0, 71.7)),
    "mean-pose": ((59.9, 34.1), (94.5, 48.9)),
}
JOINTS = ("elbow", "wrist")

pytestmark = pytest.mark.usefixtures("data")


@pytest.mark.parametrize("name", FIGURES)
def test_flic(name, expect):
    [result] = results_on("flic", [name])
    for joint, figure in zip(JOINTS, FIGURES[name][0], strict=True):
        expect(
            f"{joint}s within 20% of torso size", result.accuracy(joint).value, "%", near=figure, within=0.5
        )


@pytest.mark.parametrize("name", FIGURES)
def test_buffy(name, expect):
    [result] = results_on("buffy", [name])
    for limb, figure in zip(("upper_arm", "forearm"), FIGURES[name][1], strict=True):
        expect(f"public PCP, {limb}", result.pcp(limb, "public").value, "%", near=figure, within=1)


def test_llps_loses_little_with_its_own_locator(expect):
    [given], [located] = results_on("flic", ["llps"]), results_on("flic", ["llps"], detect=True)
    for joint, figure in zip(JOINTS, (4.2, 3.9), strict=True):
        loss = given.accuracy(joint).value - located.accuracy(joint).value
        expect(f"{joint}s lost", loss, "points", near=figure, within=1)


@pytest.mark.parametrize("name", bundled_models())
def test_calibration(name, report):
    """On FLIC's test set, a joint should be right as often as its confidence says."""
    [result] = results_on("flic", [name])
    gap = report("mean gap between confidence and accuracy", result.calibration_error(), "points")
    assert gap <= 5 or name == "stretchable"  # which was calibrated on sport, not on films
    chosen = (np.abs(result.confidence - 0.8) <= 0.05) & np.isfinite(result.errors)
    if chosen.any():
        right = 100 * np.mean(result.errors[chosen] <= 20)
        report(f"right, of the {chosen.sum()} joints given 0.75 to 0.85", right, "%")
