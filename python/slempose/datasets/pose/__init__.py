"""Pose data sets, recognised from their files."""

import errno
import os
from collections.abc import Callable
from pathlib import Path

from slempose.datasets.pose import coco, deeplabcut, jhmdb, sleap, yolo
from slempose.datasets.pose.flic import read_flic
from slempose.datasets.pose.lsp import read_lsp
from slempose.datasets.pose.reading import label_files
from slempose.datasets.pose.stickmen import read_buffy, read_pascal
from slempose.errors import FormatError
from slempose.io.atomic import PathLike
from slempose.pose.examples import PoseDataset

_BY_ENDING = {
    ".json": coco.read_coco,
    ".csv": deeplabcut.read_deeplabcut,
    ".h5": deeplabcut.read_deeplabcut,
    ".slp": sleap.read_sleap,
    ".yaml": yolo.read_yolo,
    ".yml": yolo.read_yolo,
}
_BY_LAYOUT = {
    ("examples.mat",): read_flic,
    ("joints.mat",): read_lsp,
    ("data/buffy_s5e*_sticks.txt",): read_buffy,
    ("groundtruth_PASCAL.mat", "data/pascal_sticks.txt"): read_pascal,
    (jhmdb.LABEL_FILES,): jhmdb.read_jhmdb,
    deeplabcut.LABEL_FILES: deeplabcut.read_deeplabcut,
    coco.LABEL_FILES: coco.read_coco,
    sleap.LABEL_FILES: sleap.read_sleap,
}
_FORMATS = "COCO keypoints, YOLO pose, DeepLabCut, SLEAP, LSP, FLIC, Buffy, PASCAL Stickmen or JHMDB"


def read_pose_dataset(path: PathLike) -> PoseDataset:
    """The labels and the split of a data set. Its format is recognised from its files."""
    place = Path(path)
    if not place.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    if place.name == "config.yaml" and label_files(place.parent, deeplabcut.LABEL_FILES):
        place = place.parent  # DeepLabCut's own commands take this file.
    if (read := _reader_of(place)) is None:
        raise FormatError(f"{path} is not a pose data set: it holds no labels in the format {_FORMATS}")
    return read(place)


def _reader_of(path: Path) -> Callable[[Path], PoseDataset] | None:
    if not path.is_dir():
        return _BY_ENDING.get(path.suffix.lower())
    if yolo.settings_files(path):
        return yolo.read_yolo
    return next((read for layouts, read in _BY_LAYOUT.items() if label_files(path, layouts)), None)


def as_pose_dataset(dataset: PoseDataset | PathLike) -> PoseDataset:
    return dataset if isinstance(dataset, PoseDataset) else read_pose_dataset(dataset)
