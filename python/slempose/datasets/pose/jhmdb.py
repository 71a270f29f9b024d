"""JHMDB (Jhuang et al., ICCV 2013): short clips with one person labelled in every frame."""

import warnings
from pathlib import Path

import numpy as np

from slempose.datasets.pose import geometry
from slempose.datasets.pose.reading import expecting
from slempose.errors import FormatError, SlemposeWarning
from slempose.io.matlab import read_matlab
from slempose.io.text import read_rows
from slempose.io.video import Video
from slempose.pose.examples import Example, PoseDataset
from slempose.pose.smoothing import gaussian_smoothed

LABEL_FILES = "joint_positions/*/*/joint_positions.mat"

_JOINTS = (
    *("neck", "belly", "face"),
    *(
        f"{s}_{joint}"
        for joint in ("shoulder", "hip", "elbow", "knee", "wrist", "ankle")
        for s in ("right", "left")
    ),
)
_BOX_SMOOTHING = 6  # frames each way: the 13 taps of Sapp et al., CVPR 2011
_UNUSED, _TRAIN, _TEST = "0", "1", "2"


def read_jhmdb(folder: Path) -> PoseDataset:
    """Split 1. Without a `splits` folder, every clip is on both sides."""
    sides = _read_splits(folder / "splits")
    videos = folder / "ReCompress_Videos" if (folder / "ReCompress_Videos").is_dir() else folder / "videos"
    train, test = [], []
    for path in sorted(folder.glob(LABEL_FILES)):
        action, clip = path.parent.parent.name, path.parent.name
        if action.startswith(".") or sides.get(clip) == _UNUSED:
            continue
        if sides and clip not in sides:
            warnings.warn(f"left out {path.parent}, which no split names", SlemposeWarning, stacklevel=2)
            continue
        examples = _read_clip(path, videos / action / f"{clip}.avi")
        train += examples if sides.get(clip) != _TEST else []
        test += examples if sides.get(clip) != _TRAIN else []
    return PoseDataset(name="JHMDB", train=train, test=test, sides="shoulders")


def _read_splits(folder: Path) -> dict[str, str]:
    sides = {}
    for path in sorted(folder.glob("[!.]*_split1.txt")):
        for row in read_rows(path):
            # Clips' names hold commas and semicolons, so the line is cut at the extension.
            clip, extension, side = row.text.rpartition(".avi")
            if not extension and row.is_title:
                continue
            if (side := side.strip('" \t,;')) not in (_UNUSED, _TRAIN, _TEST):
                raise row.error("expected a clip's name, then 1 for training or 2 for test")
            sides[clip.lstrip('"')] = side
    if folder.is_dir() and not sides:
        raise FormatError(f"{folder} names no clip in any *_split1.txt")
    return sides


def _read_clip(path: Path, video: Path) -> list[Example]:
    size = next(Video(video).frames()).image.shape[1::-1] if video.exists() else np.inf
    with expecting(path, "JHMDB's joint positions"):
        positions = np.atleast_3d(np.asarray(read_matlab(path, "pos_img"), np.float64)).T - 1
        if positions.shape[1:] != (len(_JOINTS), 2):
            raise ValueError(f"pos_img has shape {positions.T.shape}, not (2, 15, frames)")
        # Joints outside the frame are the labelling puppet's guesses. The torso's still give box and size.
        inside = ((positions > -0.5) & (positions + 0.5 < size)).all(axis=2)
        torso = np.array([name.endswith(("shoulder", "hip")) for name in _JOINTS])
        positions[~(inside | torso)] = np.nan
        frames = [
            geometry.sided_by_position(geometry.labelled(dict(zip(_JOINTS, points, strict=True))))
            for points in positions
        ]
        boxes = [geometry.box_from_joints(joints) for joints in frames]
        if any(box is None for box in boxes):
            raise ValueError("shoulders and hips must be labelled in every frame")
    smoothed = gaussian_smoothed(np.array(boxes), _BOX_SMOOTHING)
    return [
        Example(
            image=video,
            box=smoothed[number],
            joints=joints,
            sticks=geometry.sticks_between(joints),
            group=video.stem,
            frame=number,
            track_id=0,
        )
        for number, joints in enumerate(frames)
    ]
