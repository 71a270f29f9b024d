"""Boxes for every frame of a clip, as in VideoPose2's `torsoboxes.txt` (Sapp et al., CVPR 2011)."""

import itertools
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from slempose.errors import FormatError
from slempose.io.atomic import PathLike
from slempose.io.text import Row, read_rows
from slempose.io.video import frame_files
from slempose.pose.boxes import TORSO_ASPECT, torso_boxes

_VIDEOPOSE2 = "torsoboxes.txt"
_CORNER_NAMES = [
    ("x1", "y1", "x2", "y2"),
    ("xmin", "ymin", "xmax", "ymax"),
    ("left", "top", "right", "bottom"),
]


def read_clip_boxes(path: PathLike, clip: PathLike | None = None) -> NDArray[np.float64]:
    """(frames, subjects, 4), from a line per frame of x1 y1 x2 y2 for each subject, NaN where absent.

    If `clip` is a folder whose numbered frames have gaps, the lines of the missing ones are left out.
    """
    boxes = _read_table(path)
    if Path(path).name == _VIDEOPOSE2:
        boxes = _from_videopose2(boxes)
    if clip is None or not Path(clip).is_dir() or len(files := frame_files(clip)) == len(boxes):
        return boxes
    numbers = np.array([int(found[-1][-18:]) for file in files if (found := re.findall(r"\d+", file.stem))])
    if len(numbers) == len(files) > 1 and (np.diff(numbers) > 0).all():
        lines = (numbers - numbers[0]) // np.gcd.reduce(np.diff(numbers))
        if lines[-1] == len(boxes) - 1:
            return boxes[lines]
    raise FormatError(f"{path} has {len(boxes)} lines of boxes for the {len(files)} frames of {clip}")


def _read_table(path: PathLike) -> NDArray[np.float64]:
    rows = list(read_rows(path, keep_empty=True))
    if not any(row.fields for row in rows):
        raise FormatError(f"{path} holds no boxes")
    while not rows[-1].fields:
        rows.pop()
    leading = list(itertools.takewhile(lambda row: row.is_title or not row.fields, rows[:-1]))
    titles = [row for row in leading if row.fields]
    rows = rows[rows.index(titles[-1]) + 1 :] if titles else rows
    # It may be pandas' frame without subjects, or a spreadsheet's spare row. A wrong guess shifts all frames.
    if empty := next((row for row in rows if not row.fields), None):
        raise empty.error("the row is empty: delete it, or fill it with nan for a frame without subjects")
    if (count := len(rows[0].numbers(allow_nan=True))) % 4:
        raise rows[0].error(f"expected x1 y1 x2 y2 for each subject, found {count} numbers")
    boxes = np.array([row.numbers(count, allow_nan=True) for row in rows]).reshape(len(rows), -1, 4)
    return boxes[..., _column_order(titles[-1])] if titles and len(titles[-1].fields) == count else boxes


def _column_order(header: Row) -> list[int]:
    names = [re.sub(r"[\W_]", "", field.lower()) for field in header.fields[:4]]
    if {"w", "h", "width", "height", "frame"} & set(names):
        raise header.error("the columns must be the corners x1, y1, x2, y2, with no sizes or frame numbers")
    spelling = next((each for each in _CORNER_NAMES if set(each) == set(names)), None)
    return [names.index(name) for name in spelling] if spelling else [0, 1, 2, 3]


def _from_videopose2(squares: NDArray[np.float64]) -> NDArray[np.float64]:
    """Its boxes are squares that count from 1. Ours have the same area and the same top."""
    x1, y1, x2, y2 = np.moveaxis(squares - 1, -1, 0)
    return torso_boxes((x1 + x2) / 2, y1, np.sqrt(np.clip((x2 - x1) * (y2 - y1), 0, None) / TORSO_ASPECT))
