from dataclasses import replace

import numpy as np

import slempose as sp
from tests.actors import RED, Poser, frame

BLANK = np.zeros((100, 240, 3), np.uint8)
POSES = Poser().predict(frame({RED: 100}))
UPPER_ARM, FOREARM, WRIST = (52, 120), (59, 127), (59, 132)  # rows and columns, on the left


def test_a_joint_that_is_not_visible_is_left_out_with_its_limbs():
    hidden = replace(POSES, visible=np.where(np.array([POSES.names]) == "left_wrist", 0.2, 1))
    for poses, expected in ((POSES, [True] * 3), (hidden, [True, False, False])):
        drawn = sp.draw_poses(BLANK, poses)
        assert [drawn[place].any() for place in (UPPER_ARM, FOREARM, WRIST)] == expected


def test_an_angle_is_written_beside_its_joint_unless_it_is_blank():
    elbow = {"bend": ("left_shoulder", "left_elbow", "left_wrist")}
    rows, columns, _ = np.nonzero(sp.draw_poses(BLANK, POSES, angles=elbow) != sp.draw_poses(BLANK, POSES))
    assert np.hypot(rows - 59, columns - 120).max() < 30
    doubtful = replace(POSES, confidence=POSES.confidence / 3)
    assert (sp.draw_poses(BLANK, doubtful, angles=True) == sp.draw_poses(BLANK, doubtful)).all()
