"""FLIC, also called MoviePose (Sapp and Taskar, CVPR 2013): `examples.mat` beside `images/`."""

from pathlib import Path

import numpy as np

from slempose.datasets.pose import geometry
from slempose.datasets.pose.reading import expecting, matlab_box
from slempose.datasets.pose.resolver import Resolver
from slempose.io.matlab import read_matlab
from slempose.pose.examples import Example, PoseDataset
from slempose.pose.joint_names import ARM_KINDS

_COLUMNS = {
    **{"left_shoulder": 0, "left_elbow": 1, "left_wrist": 2, "left_hip": 6},
    **{"right_shoulder": 3, "right_elbow": 4, "right_wrist": 5, "right_hip": 9},
    **{"left_eye": 12, "right_eye": 13, "nose": 16},
}


def read_flic(folder: Path) -> PoseDataset:
    path = folder / "examples.mat"
    pictures = Resolver(folder / "images")
    train, test = [], []
    with expecting(path, "FLIC's examples"):
        for record in np.atleast_1d(read_matlab(path, "examples")):
            example = _example(record, pictures)
            if record["istest"]:
                test.append(example)
            elif record["istrain"]:
                train.append(example)
    return PoseDataset(name="FLIC", train=train, test=test, sides="arms")


def _example(record: np.void, pictures: Resolver) -> Example:
    points = np.asarray(record["coords"], np.float64).T - 1
    joints = geometry.labelled({name: points[column] for name, column in _COLUMNS.items()})
    # The protocol treats someone seen from behind as though they faced the camera, but leaves the hips.
    if (points[0:3, 0] < points[3:6, 0]).all():
        joints = geometry.sides_exchanged(joints, ARM_KINDS)
    return Example(
        image=pictures.find(record["filepath"]),
        box=matlab_box(record["torsobox"]),
        joints=joints,
        sticks=geometry.sticks_between(joints),
        group=str(record["moviename"]),
        frame=int(record["currframe"]),
    )
