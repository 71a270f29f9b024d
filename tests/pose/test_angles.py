import numpy as np
import pytest

from slempose import InputError
from slempose.pose.angles import joint_angles

# Seen from the side, with the forearm level and the knee bent by 45 degrees.
SIDE = {
    "shoulder": (0, 0),
    "elbow": (0, 19),
    "wrist": (15, 19),
    "hip": (0, 29),
    "knee": (0, 53),
    "ankle": (-17, 70),
}
NAMES = [f"{side}_{joint}" for side in ("left", "right") for joint in SIDE]
POSE = np.array([[*SIDE.values()] * 2], float)
SURE = np.ones((1, len(NAMES)))


def blank(angles):
    return {name for name, values in angles.items() if np.isnan(values[0])}


@pytest.mark.parametrize("linear", [np.eye(2), [[-3, 0], [0, 3]], [[0.6, 0.8], [-0.8, 0.6]]])
def test_angles_ignore_size_turns_and_mirrors(linear):
    angles = joint_angles(NAMES, POSE @ linear + 100, SURE, SURE)
    expected = {"elbow": 90, "shoulder": 0, "hip": 180, "knee": 135}
    assert {name: values.item() for name, values in angles.items()} == pytest.approx(
        {f"{side}_{joint}": value for joint, value in expected.items() for side in ("left", "right")},
        abs=1e-9,
    )


def test_an_unseen_or_doubtful_joint_blanks_its_angles():
    low = np.where(np.array(NAMES) == "left_knee", 0.2, SURE)
    assert blank(joint_angles(NAMES, POSE, low, SURE)) == {"left_hip", "left_knee"}
    assert blank(joint_angles(NAMES, POSE, SURE, low)) == {"left_hip", "left_knee"}


def test_a_forearm_that_points_at_the_camera_blanks_its_elbow():
    pose = POSE.copy()
    pose[0, NAMES.index("right_wrist")] = 4, 16
    assert blank(joint_angles(NAMES, pose, SURE, SURE)) == {"right_elbow"}


def test_any_three_joints_of_any_skeleton():
    names, wanted = ["snout", "back", "tail"], {"bend": ("snout", "back", "tail")}
    poses = np.array([[(0, 0), (10, 0), (20, 10)], [(0, 0), (10, 0), (10, 0)]], float)
    sure = np.ones((2, 3))
    assert joint_angles(names, poses, sure, sure) == {}
    np.testing.assert_allclose(joint_angles(names, poses, sure, sure, wanted)["bend"], [135, np.nan])
    assert joint_angles(names, poses[:0], sure[:0], sure[:0], wanted)["bend"].shape == (0,)
    with pytest.raises(InputError, match="needs 'paw', but the joints are snout"):
        joint_angles(names, poses, sure, sure, {"bend": ("snout", "back", "paw")})
