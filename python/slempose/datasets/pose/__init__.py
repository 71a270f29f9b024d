"""Pose data sets, recognised from their files."""

import errno
import os
from pathlib import Path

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
}


def read_pose_dataset(path: PathLike) -> PoseDataset:
    """The labels and the split of FLIC, Buffy Stickmen or PASCAL Stickmen. Opens no picture."""
    folder = Path(path)
    if not folder.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    for pattern, read in _READERS.items():
        if any(folder.glob(pattern)):
            return read(folder)
    raise FormatError(f"{path} is not a pose data set: it holds none of {', '.join(_READERS)}")
