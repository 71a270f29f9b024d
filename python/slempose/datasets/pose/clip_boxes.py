"""Boxes for every frame of a clip, as in VideoPose2's `torsoboxes.txt` (Sapp et al., CVPR 2011)."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from slempose.errors import FormatError
from slempose.io.atomic import PathLike
from slempose.io.tables import Table, read_table
from slempose.io.text import Line
from slempose.io.video import frame_files
from slempose.pose.boxes import TORSO_ASPECT, torso_boxes

_VIDEOPOSE2 = "torsoboxes.txt"
_SPELLINGS = {
    "x1": "x1 xmin minx left xtl",
    "y1": "y1 ymin miny top ytl",
    "x2": "x2 xmax maxx right xbr",
    "y2": "y2 ymax maxy bottom ybr",
    "cx": "cx xc xcenter centerx xcentre centrex",
    "cy": "cy yc ycenter centery ycentre centrey",
    "w": "w width",
    "h": "h height",
}
_MEANINGS = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_MEANINGS |= {name: name for name in ("x", "y", "x0", "y0")}
_LAYOUTS = {"cxcywh": "cx cy w h", "xywh": "x y w h", "ltwh": "left top w h", "yxyx": "y1 x1 y2 x2"}
_ROW_NUMBERS = ("", "frame", "index")


def read_clip_boxes(path: PathLike, clip: PathLike | None = None) -> NDArray[np.float64]:
    """(frames, subjects, 4), from a line per frame of x1 y1 x2 y2 for each subject, NaN where absent.

    A header may give another order, or a width and height with the top left corner or the centre.
    If `clip` is a folder whose numbered frames have gaps, the lines of the missing ones are left out.
    """
    boxes = _read_boxes(path)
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


def _read_boxes(path: PathLike) -> NDArray[np.float64]:
    table = read_table(path)
    # There are no ids here, so a "#" before a number has put that row out of use.
    table.rows[:] = [row for row in table.rows if not re.match(r"#\s*-?\d", row.text)]
    while table.rows and table.rows[-1].is_empty:
        table.rows.pop()
    if not table.rows:
        raise FormatError(f"{path} holds no rows of numbers")
    # It may be pandas' frame without subjects, or a spreadsheet's spare row. A wrong guess shifts all frames.
    if empty := next((row for row in table.rows if row.is_empty), None):
        raise empty.error("the row is empty: delete it, or fill it with nan for a frame without subjects")
    values = table.numbers(range(table.width), allow_missing=True)
    if table.header is None and np.array_equal(values[0], np.arange(table.width)):
        raise table.rows[0].error("it may be a header or a row: delete it, or put a line of names above it")
    naming, names = _column_names(table)
    if names and names[0] in _ROW_NUMBERS and np.array_equal(values[:, 0], np.arange(len(values))):
        names, values = names[1:], values[:, 1:]
    order = [_corners_from(names[at : at + 4], naming) for at in range(0, len(names), 4)] or [np.eye(4)]
    if values.shape[1] % 4:
        raise table.rows[0].error(f"expected x1 y1 x2 y2 for each subject, found {values.shape[1]} columns")
    boxes = values.reshape(len(values), -1, 1, 4)
    for row, missing in zip(table.rows, np.isnan(boxes), strict=True):
        if (missing.any(axis=-1) != missing.all(axis=-1)).any():
            raise row.error("a box lacks some of its four numbers")
    return (boxes * order).sum(axis=-1)


def _column_names(table: Table) -> tuple[Line, list[str]]:
    """Those of the header, or of a last title or comment that mentions four, with that line."""
    line = table.header or (table.titles or table.rows)[-1]
    if (headings := table.headings) and not line.text.startswith("#"):
        return line, [] if "".join(headings).isdecimal() else [*map(_meaning, headings)]
    text = re.sub("|".join(_LAYOUTS), lambda found: _LAYOUTS[found[0]], line.text.lower())
    names = [name for name in map(_meaning, re.findall(r"\w+", text)) if name in _MEANINGS]
    return line, names if len(names) == table.width else names[:4] if len(names) >= 4 else []


def _meaning(heading: str) -> str:
    """That of its longest known part, so that `bbox_x_min`, `p0_x1` and pandas' `x1.1` are all x1."""
    words = re.findall(r"[^\W_]+", re.sub(r"\.\d+$", "", heading.lower()))
    parts = ("".join(words[start:end]) for end in range(len(words) + 1) for start in range(end))
    return _MEANINGS.get(max(filter(_MEANINGS.get, parts), key=len, default=""), heading.lower())


def _corners_from(names: list[str], naming: Line) -> NDArray[np.float64]:
    """The matrix that turns four named columns into x1, y1, x2, y2."""
    if {"x0", "y0"} <= set(names):
        names = [{"x0": "x1", "y0": "y1", "x1": "x2", "y1": "y2"}.get(name, name) for name in names]
    column = dict(zip(names, np.eye(4), strict=False))
    if column.keys() == {"x1", "y1", "x2", "y2"}:
        return np.array([column[name] for name in ("x1", "y1", "x2", "y2")])
    for x, y, share in (("x1", "y1", 0), ("cx", "cy", 0.5)):
        if column.keys() == {x, y, "w", "h"}:
            size = np.array([column["w"], column["h"]])
            corner = np.array([column[x], column[y]]) - share * size
            return np.vstack([corner, corner + size])
    if column.keys() == {"x", "y", "w", "h"}:
        raise naming.error("x and y may be a corner or the centre: head them left, top or cx, cy")
    raise naming.error(
        f"cannot tell a box from the columns {', '.join(names)}: "
        "head each subject's four x1, y1, x2, y2, or left, top, width, height, or cx, cy, width, height"
    )


def _from_videopose2(squares: NDArray[np.float64]) -> NDArray[np.float64]:
    """Its boxes are squares that count from 1. Ours have the same area and the same top."""
    x1, y1, x2, y2 = np.moveaxis(squares - 1, -1, 0)
    return torso_boxes((x1 + x2) / 2, y1, np.sqrt(np.clip((x2 - x1) * (y2 - y1), 0, None) / TORSO_ASPECT))
