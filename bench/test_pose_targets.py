"""Accuracy targets of llps, yang-ramanan and the mean baselines, and every model's calibration."""

import numpy as np
import pytest

from bench.pose import results_on
from slempose.pose.registry import bundled_models

FLIC_ELBOW_WRIST = {
    "llps": (78, 62),
    "yang-ramanan": (73.5, 48.8),
    "mean-cluster": (67.6, 53.9),
    "mean-pose": (59.9, 34.1),
}
BUFFY_PCP = {
    "llps": {("forearm", "public"): 70},
    "yang-ramanan": {("upper_arm", "public"): 90.8, ("forearm", "public"): 63.5, ("forearm", "strict"): 30},
}

pytestmark = pytest.mark.usefixtures("data")


@pytest.mark.parametrize("name", FLIC_ELBOW_WRIST)
def test_flic(name, report):
    [result] = results_on("flic", [name])
    for joint, target in zip(("elbow", "wrist"), FLIC_ELBOW_WRIST[name], strict=True):
        accuracy = round(result.accuracy(joint).value, 1)
        report(f"{joint}s within 20% of torso size", accuracy, "%", at_least=target)


@pytest.mark.parametrize("name", BUFFY_PCP)
def test_buffy(name, report):
    [result] = results_on("buffy", [name])
    for (limb, variant), target in BUFFY_PCP[name].items():
        report(f"{variant} PCP, {limb}", result.pcp(limb, variant).value, "%", at_least=target)


@pytest.mark.parametrize(("joint", "least_area"), [("elbow", 49), ("wrist", 39)])
def test_llps_area_and_with_the_detector(joint, least_area, report):
    [given], [detected] = results_on("flic", ["llps"]), results_on("flic", ["llps"], detect=True)
    report("area under the curve", given.area(joint).value, at_least=least_area)
    loss = given.accuracy(joint).value - detected.accuracy(joint).value
    report("lost with the detector's boxes", loss, "points", at_most=8)


@pytest.mark.parametrize("name", bundled_models())
def test_calibration(name, report):
    """On FLIC's test set, a joint should be right as often as its confidence says."""
    [result] = results_on("flic", [name])
    report("mean gap between confidence and accuracy", result.calibration_error(), "points", at_most=5)
    chosen = (np.abs(result.confidence - 0.8) <= 0.05) & np.isfinite(result.errors)
    if chosen.any():
        right = 100 * np.mean(result.errors[chosen] <= 20)
        report(f"right, of the {chosen.sum()} joints given 0.75 to 0.85", right, "%")
