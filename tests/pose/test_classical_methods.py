"""What the classical methods share."""

from dataclasses import replace

import numpy as np
import pytest

import slempose as sp
from slempose.jobs.train import split_examples
from slempose.pose.crop import visible_detail
from tests.figures import draw_person, mean_error


@pytest.mark.parametrize(
    ("method", "name", "value", "wanted"),
    [
        ("llps", "modes", 0, "a whole number, at least 1"),
        ("llps", "rounds", 2.5, "a whole number"),
        ("llps", "cost", float("nan"), "a finite number, above 0"),
        ("stretchable", "cps", 3, "text"),
        ("ps", "cost", "0.1", "a finite number"),
        ("cps", "kept_share", 0, "a finite number, above 0 and at most 1"),
        ("cps", "states", 10**6, "a whole number, at least 50 and at most 4000"),
    ],
)
def test_bad_options_are_named(drawn, method, name, value, wanted):
    with pytest.raises(sp.InputError, match=f"{name} must be {wanted}"):
        sp.train(method, drawn, **{name: value})


@pytest.mark.parametrize(
    "name", ["ps", "andriluka", "eichner", "cps", "stretchable", "llps", "yang-ramanan", "mean-cluster"]
)
def test_a_blank_picture_gives_a_pose_without_confidence(name):
    poses = sp.load_model(name).predict(
        np.full((300, 300, 3), (200, 30, 90), np.uint8), boxes=[125, 100, 175, 170]
    )
    assert np.isfinite(poses.keypoints).all() and poses.confidence.max() < 0.1


def test_a_shaded_wall_is_blank_and_a_dim_person_is_not(rng):
    image, box, _ = draw_person(rng)
    wall = np.linspace(60, 200, image.shape[1])[:, None] + rng.normal(0, 1, image.shape)
    assert visible_detail(wall.astype(np.uint8), box) < 0.1
    assert visible_detail(image // 8, box) == 1


@pytest.mark.parametrize(
    ("method", "options"), [("ps", {"cost": 0.1, "rivals": 4}), ("llps", {"modes": 2, "rounds": 1})]
)
def test_training_goes_on_when_nobody_held_out_is_fully_labelled(drawn, method, options):
    def one_armed(example):
        joints = {name: at for name, at in example.joints.items() if name != "left_wrist"}
        sticks = {name: ends for name, ends in example.sticks.items() if name != "left_forearm"}
        return replace(example, joints=joints, sticks=sticks)

    held_out = split_examples(drawn)[1]
    partly = replace(drawn, train=[one_armed(each) if each in held_out else each for each in drawn.train])
    model = sp.train(method, partly, **options)
    assert mean_error(model, drawn.test) < mean_error(sp.train("mean-pose", drawn), drawn.test)
