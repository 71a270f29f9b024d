"""Leeds Sports Pose and its extension (Johnson and Everingham, BMVC 2010 and CVPR 2011)."""

from pathlib import Path

import numpy as np

from slempose.datasets.pose.reading import expecting
from slempose.datasets.pose.records import Annotation, Record, dataset_of, flagged
from slempose.datasets.pose.resolver import Resolver
from slempose.io.matlab import read_matlab
from slempose.pose.examples import PoseDataset

_JOINTS = (
    *("right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle"),
    *("right_wrist", "right_elbow", "right_shoulder", "left_shoulder", "left_elbow", "left_wrist"),
    *("neck", "head_top"),
)


def read_lsp(folder: Path) -> PoseDataset:
    """`joints.mat` beside `images/`. LSP's second half is for test; the extension has no split."""
    path = folder / "joints.mat"
    with expecting(path, "LSP's joints"):
        labels = np.atleast_3d(np.asarray(read_matlab(path, "joints"), np.float64))
        extended = labels.shape[:2] == (len(_JOINTS), 3)
        if not extended and labels.shape[:2] != (3, len(_JOINTS)):
            raise ValueError(f"they have shape {labels.shape}, not (3, 14, pictures) or (14, 3, pictures)")
    poses = labels.transpose(2, 0, 1) if extended else labels.T
    # The third number is 1 for a hidden joint in LSP, and 0 for one without a label in the extension.
    poses[..., 2] = 2 * poses[..., 2] if extended else 2 - poses[..., 2]
    poses[..., :2] -= 1
    names = [f"im{number:0{5 if extended else 4}d}.jpg" for number in range(1, len(poses) + 1)]
    pictures = Resolver(folder / "images").find_all(names)
    records = []
    for number, (name, pose) in enumerate(zip(names, poses, strict=True), start=1):
        joints, hidden = flagged(_JOINTS, pose)
        subjects = [Annotation(joints=joints, hidden=hidden)] if joints else []
        records.append(
            Record(
                origin=name,
                image=pictures[name],
                group=name,
                image_id=number,
                subjects=subjects,
                complete=False,
            )
        )
    half = len(records) if extended else len(records) // 2
    return dataset_of("LSP", records[:half], records[half:], names=_JOINTS)
