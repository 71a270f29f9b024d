"""What the mode filter saves in time, and costs in accuracy."""

import pytest

import slempose


@pytest.mark.parametrize("alpha", [0.0, 0.6, 1.0])
def test_mode_filter(alpha, people, compare):
    def with_pruning(alpha):
        model = slempose.load_model("llps").with_pruning(alpha)
        return lambda: [model.predict(image, boxes=[example.box]) for image, example in people]

    compare(with_pruning(alpha), {"searching every mode": with_pruning(None)})


@pytest.mark.parametrize(("alpha", "wrists"), [(None, 89.4), (0.6, 85.8), (1.0, 78.4)])
def test_accuracy_with_other_alphas(alpha, wrists, data):
    [result] = slempose.evaluate_pose(slempose.load_model("llps").with_pruning(alpha), data / "flic")
    assert result.accuracy("wrist").value == pytest.approx(wrists, abs=0.5)
