"""Buffy Stickmen (Ferrari et al., CVPR 2008) and PASCAL Stickmen (Eichner and Ferrari, BMVC 2009).

Both label six sticks with unordered ends. The detected boxes that define the usual test sets are
not in the official downloads, but in the `groundtruth_*.mat` files of Sapp et al., ECCV 2010.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from slempose.datasets.pose import geometry
from slempose.datasets.pose.reading import expecting, matlab_box
from slempose.datasets.pose.resolver import Resolver
from slempose.errors import FormatError, SlemposeWarning
from slempose.io.matlab import read_matlab
from slempose.io.text import Row, read_rows
from slempose.pose.boxes import to_torso, torso_boxes
from slempose.pose.examples import Example, PoseDataset

Sticks = NDArray[np.float64]  # (6, 2, 2)

# The files list the image's left first, which is the right of someone who faces the camera.
_ORDER = ("torso", "right_upper_arm", "left_upper_arm", "right_forearm", "left_forearm", "head")
_TORSO, _HEAD = 0, 5
_ARMS = {"right": (1, 3), "left": (2, 4)}
_TRAINING_EPISODES = (3, 4)
# A torso box's width and the drop from the neck to its top, in lengths of torso plus head (Buffy's medians).
_BOX_WIDTH, _BOX_DROP = 0.44, 0.05


def read_buffy(folder: Path) -> PoseDataset:
    boxes = _buffy_boxes(folder / "groundtruth_Buffy_v2.1.mat")
    pictures = Resolver(folder / "images")
    train: list[Example] = []
    test: list[Example] = []
    for path in sorted(folder.glob("data/buffy_s5e[0-9]_sticks.txt")):
        group = path.name.removesuffix("_sticks.txt")
        episode = int(group[-1])
        for heading, sticks in _read_sticks(path):
            frame = int(heading.numbers(1)[0])
            if boxes is not None and (episode, frame) not in boxes:
                continue
            image = pictures.find(f"{group}_original/{frame:06d}.jpg")
            box = None if boxes is None else boxes[episode, frame]
            (train if episode in _TRAINING_EPISODES else test).append(
                _example(image, sticks, box, group, frame)
            )
    return PoseDataset(name="Buffy", train=train, test=test, labels_sticks=True, sides="shoulders")


def read_pascal(folder: Path) -> PoseDataset:
    path = folder / "groundtruth_PASCAL.mat"
    pictures = Resolver(folder / "images")
    if path.exists():
        with expecting(path, "PASCAL Stickmen's examples"):
            test = [
                _example(
                    pictures.find(record["filename"]),
                    np.asarray(record["coor"], np.float64).T.reshape(6, 2, 2) - 1,
                    matlab_box(record["upper_body_detection_box"]),
                )
                for record in np.atleast_1d(read_matlab(path, "examples"))
            ]
    else:
        _warn_of_made_boxes(path)
        people = _read_sticks(folder / "data/pascal_sticks.txt")
        test = [_example(pictures.find(heading.fields[0]), sticks, None) for heading, sticks in people]
    return PoseDataset(name="PASCAL", train=[], test=test, labels_sticks=True, sides="shoulders")


def _buffy_boxes(path: Path) -> dict[tuple[int, int], NDArray[np.float64]] | None:
    """By episode and frame. Test frames in which the detector found nobody are left out."""
    if not path.exists():
        _warn_of_made_boxes(path)
        return None
    boxes = {}
    with expecting(path, "Buffy's examples"):
        for record in np.atleast_1d(read_matlab(path, "examples")):
            key = int(record["episode"]), int(record["frame"])
            if key[0] in _TRAINING_EPISODES:
                boxes[key] = matlab_box(record["gt_ub_box"])
            elif record["istest"]:
                boxes[key] = matlab_box(record["upper_body_detection_box"])
    return boxes


def _warn_of_made_boxes(missing: Path) -> None:
    warnings.warn(
        f"{missing} is missing, so boxes are made from the labels: easier than the published protocol",
        SlemposeWarning,
        stacklevel=2,
    )


def _read_sticks(path: Path) -> Iterator[tuple[Row, Sticks]]:
    """Blocks of a line that names the picture, and six lines of x1 y1 x2 y2."""
    if not (rows := list(read_rows(path))):
        raise FormatError(f"{path} holds no sticks")
    while len(rows) > 1 and rows[0].is_title and (len(rows[0].fields) > 1 or len(rows[1].fields) != 4):
        del rows[0]
    for start in range(0, len(rows), 7):
        heading, *lines = rows[start : start + 7]
        if len(heading.fields) != 1:
            raise heading.error("expected a picture's name or number on a line of its own")
        ends = [line.numbers(4, allow_nan=True) for line in lines]
        if len(ends) != 6:
            raise heading.error(f"expected six sticks after this line, found {len(ends)}")
        if np.isnan([ends[_TORSO], ends[_HEAD]]).any():
            raise heading.error("the torso and the head must be labelled")
        yield heading, np.reshape(ends, (6, 2, 2)) - 1


def _proximal_first(sticks: Sticks) -> Sticks:
    """Torso and head start near each other; an arm takes the shortest way from the neck through its ends."""
    result = sticks.copy()
    for part, other in ((_TORSO, _HEAD), (_HEAD, _TORSO)):
        result[part] = sticks[part, np.linalg.norm(sticks[part] - sticks[other].mean(0), axis=1).argsort()]
    for upper, fore in _ARMS.values():
        from_neck = np.linalg.norm(sticks[upper] - result[_TORSO, 0], axis=1)
        elbow_gaps = np.linalg.norm(sticks[upper, ::-1, None] - sticks[fore], axis=2)
        shoulder, elbow = divmod(np.argmin(np.nan_to_num(from_neck)[:, None] + np.nan_to_num(elbow_gaps)), 2)
        result[upper] = sticks[upper, [shoulder, 1 - shoulder]]
        result[fore] = sticks[fore, [elbow, 1 - elbow]]
    return result


def _example(
    image: Path, sticks: Sticks, box: NDArray[np.float64] | None, group: str = "", frame: int | None = None
) -> Example:
    sticks = _proximal_first(sticks)
    joints = {}
    for side, (upper, fore) in _ARMS.items():
        joints[f"{side}_shoulder"] = sticks[upper, 0]
        joints[f"{side}_elbow"] = (sticks[upper, 1] + sticks[fore, 0]) / 2
        joints[f"{side}_wrist"] = sticks[fore, 1]
    near, far = (geometry.labelled(dict(zip(_ORDER, sticks[:, end], strict=True))) for end in (0, 1))
    return Example(
        image=image,
        box=_box_around(sticks) if box is None else to_torso(box, "upper_body"),
        joints=geometry.labelled(joints),
        sticks={name: (near[name], far[name]) for name in near if name in far},
        group=group,
        frame=frame,
    )


def _box_around(sticks: Sticks) -> NDArray[np.float64]:
    height = np.linalg.norm(np.diff(sticks[[_TORSO, _HEAD]], axis=1), axis=2).sum()
    x, y = sticks[_TORSO, 0]
    return torso_boxes(x, y + _BOX_DROP * height, _BOX_WIDTH * height)
