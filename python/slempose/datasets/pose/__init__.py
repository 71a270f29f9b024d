"""Pose data sets, recognised from their files."""

import errno
import os
from pathlib import Path

from slempose.datasets.pose import coco, deeplabcut, jhmdb
from slempose.datasets.pose.flic import read_flic
from slempose.datasets.pose.stickmen import read_buffy, read_pascal
from slempose.errors import FormatError
from slempose.io.atomic import PathLike
from slempose.pose.examples import PoseDataset

_READERS = {
    "examples.mat": read_flic,
    "data/buffy_s5e*_sticks.txt": read_buffy,
    "groundtruth_PASCAL.mat": read_pascal,
    "data/pascal_sticks.txt": read_pascal,
    jhmdb.LABEL_FILES: jhmdb.read_jhmdb,
    **dict.fromkeys(deeplabcut.LABEL_FILES, deeplabcut.read_deeplabcut),
    **dict.fromkeys(coco.LABEL_FILES, coco.read_coco),
}
_KINDS = "FLIC, Buffy, PASCAL Stickmen, JHMDB, COCO keypoints or DeepLabCut"


def read_pose_dataset(path: PathLike) -> PoseDataset:
    """The labels and the split of FLIC, Buffy, PASCAL Stickmen, JHMDB, COCO keypoints or DeepLabCut."""
    folder = Path(path)
    if not folder.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    if folder.suffix.lower() == ".json":
        return coco.read_coco(folder)
    if folder.suffix.lower() == ".csv":
        return deeplabcut.read_deeplabcut(folder)
    if not folder.is_dir():
        raise FormatError(f"{path} is not a pose data set: give a folder, COCO's .json or DeepLabCut's .csv")
    for pattern, read in _READERS.items():
        if any(folder.glob(pattern)):
            return read(folder)
    raise FormatError(f"{path} is not a pose data set: it holds no labels of {_KINDS}")


def as_pose_dataset(dataset: PoseDataset | PathLike) -> PoseDataset:
    return dataset if isinstance(dataset, PoseDataset) else read_pose_dataset(dataset)
