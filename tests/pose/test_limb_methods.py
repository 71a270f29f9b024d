from dataclasses import replace

import numpy as np
import pytest

import slempose as sp
from slempose.pose.limbs import model as limb_model
from slempose.pose.limbs import windows
from slempose.pose.methods import andriluka
from slempose.pose.methods.eichner import model as eichner
from tests.figures import mean_error


@pytest.mark.parametrize(
    ("method", "options"), [("ps", {"cost": 0.1}), ("andriluka", {"stumps": 30}), ("eichner", {})]
)
def test_training_learns_to_beat_the_mean_pose(method, options, drawn):
    model = sp.train(method, drawn, **options)
    assert mean_error(model, drawn.test) < 0.6 * mean_error(sp.train("mean-pose", drawn), drawn.test)


def test_people_who_lack_a_stick_are_left_out(drawn):
    headless = [
        replace(each, sticks={k: v for k, v in each.sticks.items() if k != "head"}) for each in drawn.train
    ]
    with pytest.warns(sp.SlemposeWarning, match=r"left out: head \(nose or eyes\) is missing in"):
        model = sp.train("ps", replace(drawn, train=[*headless[:9], *drawn.train[9:]]), cost=0.1, rivals=4)
    assert mean_error(model, drawn.test) < mean_error(sp.train("mean-pose", drawn), drawn.test)
    with pytest.raises(sp.InputError, match=r"there are 0 \(head"):
        sp.train("ps", replace(drawn, train=headless))


def test_an_interrupted_run_resumes_to_the_same_bytes(drawn, tmp_path, monkeypatch, caplog):
    def interrupt(*_):
        raise KeyboardInterrupt

    sp.train("ps", drawn, rivals=2, out=tmp_path / "whole.model")
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(limb_model, "_search_weights", interrupt)
        sp.train("ps", drawn, rivals=2, out=tmp_path / "resumed.model")
    with caplog.at_level("INFO", "slempose"):
        sp.train("ps", drawn, rivals=2, out=tmp_path / "resumed.model")
    assert "templates: resumed" in caplog.text
    assert (tmp_path / "resumed.model").read_bytes() == (tmp_path / "whole.model").read_bytes()
    assert not list(tmp_path.glob("*.checkpoint"))


@pytest.mark.parametrize(
    ("descriptor", "shape"), [(andriluka.SHAPE_CONTEXT, ()), (eichner._EDGES_AND_COLOURS, (5,))]
)
def test_descriptors_mirror_and_turn_with_their_picture(descriptor, shape, rng):
    blocks = rng.integers(0, 256, (12, 12, *shape), dtype=np.uint8)
    pixels = blocks.repeat(5, axis=0).repeat(5, axis=1)
    pixels = np.ascontiguousarray(pixels[: 10 * windows.CELL, : 10 * windows.CELL])
    cells = descriptor.describe(pixels)
    for changed, expected in (
        (pixels[:, ::-1], descriptor.mirrored(cells)),
        (pixels[::-1, ::-1], descriptor.turned(cells)),
    ):
        found = descriptor.describe(np.ascontiguousarray(changed))
        # Canny breaks ties to one side, so edges may move by a pixel.
        assert np.corrcoef(found.ravel(), expected.ravel())[0, 1] > 0.8
