"""What the mode filter saves. `python -m bench.llps search` gives its cost in accuracy."""

import pytest

import slempose


@pytest.mark.parametrize("alpha", [0.0, 0.6, 1.0])
def test_mode_filter(alpha, people, compare):
    def with_pruning(alpha):
        model = slempose.load_model("llps").with_pruning(alpha)
        return lambda: [model.predict(image, boxes=[example.box]) for image, example in people]

    compare(with_pruning(alpha), {"searching every mode": with_pruning(None)})
