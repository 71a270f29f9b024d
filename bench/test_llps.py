"""What the mode filter saves in time, and costs in accuracy."""

import pytest

import slempose
from bench.harness import cache_folder
from slempose.jobs.reproduce.llps import as_published
from slempose.jobs.reproduce.table import ReproduceSettings


@pytest.mark.parametrize("alpha", [0.0, 0.6, 1.0])
def test_mode_filter(alpha, people, compare):
    def with_pruning(alpha):
        model = slempose.load_model("llps").with_pruning(alpha)
        return lambda: [model.predict(image, boxes=[example.box]) for image, example in people]

    compare(with_pruning(alpha), {"searching every mode": with_pruning(None)})


@pytest.mark.parametrize(("alpha", "wrists"), [(None, 89.4), (0.6, 85.8), (1.0, 78.4)])
def test_accuracy_with_other_alphas(alpha, wrists, data, expect):
    [result] = slempose.evaluate_pose(slempose.load_model("llps").with_pruning(alpha), data / "flic")
    expect("wrists", result.accuracy("wrist").value, "%", near=wrists, within=0.5)


def test_as_published(data, expect, report):
    """Trains for some minutes, the first time."""
    model = as_published(ReproduceSettings(data=data, cache=cache_folder()))
    [result] = slempose.evaluate_pose(model, data / "flic")
    for joint, ours, theirs in (("elbow", 87.1, 75.5), ("wrist", 72.8, 57.9)):
        found = result.accuracy(joint).value
        expect(f"{joint}s", found, "%", near=ours, within=2)
        report(f"from the authors' {joint}s", abs(found - theirs), "points", at_most=3)
