"""DeepLabCut's tables of labels or of predictions, as CSV or as pandas' HDF5."""

import io
import pickle
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from slempose.errors import FormatError, describe, needing_extra
from slempose.io.outputs import protect
from slempose.io.text import Row, read_rows

_HEADINGS = ("scorer", "individuals", "bodyparts", "coords")
_AXES = ("x", "y", "likelihood")
_NOBODY = "single"  # DeepLabCut's name for the owner of landmarks in the scene

_Columns = dict[str, dict[str, dict[str, int]]]
"""By individual, joint and axis."""


class PoseRow(NamedTuple):
    origin: str
    """Where it stands, for messages."""
    name: str
    """A picture's path, or a frame's number."""
    poses: dict[str, dict[str, list[float]]]
    """By individual, or "" if they have no names, and joint: x, y and the likelihood, or NaN for that."""


def read_table(path: Path) -> tuple[list[str], list[PoseRow]]:
    """The joints that have columns, and the rows."""
    rows = _rows_of_hdf5(path) if path.suffix.lower() == ".h5" else list(read_rows(path))
    columns, body = _read_header(path, rows)
    used = [index for joints in columns.values() for axes in joints.values() for index in axes.values()]
    names = [*dict.fromkeys(joint for joints in columns.values() for joint in joints)]
    return names, [
        _line(replace(row, fields=row.fields[: max(used) + 1]), columns, min(used)) for row in body
    ]


def _read_header(path: Path, rows: Sequence[Row]) -> tuple[_Columns, Sequence[Row]]:
    kinds = [row.fields[0].lower() for row in rows]
    if "coords" not in kinds or "bodyparts" not in kinds[: kinds.index("coords")]:
        raise FormatError(
            f"{path} is not DeepLabCut's table: it needs a row 'bodyparts', then a row 'coords'"
        )
    end = kinds.index("coords") + 1
    header = {kind: row for kind, row in zip(kinds[:end], rows, strict=False) if kind in _HEADINGS}
    axes = [field.lower() for field in header["coords"].fields]
    for kind in header.keys() & {"bodyparts", "individuals"}:
        if len(header[kind].fields) != len(axes):
            raise header[kind].error(f"expected {len(axes)} columns, as in the row 'coords'")
    owners = header["individuals"].fields if "individuals" in header else [""] * len(axes)
    columns: _Columns = defaultdict(lambda: defaultdict(dict))
    for index, (owner, joint, axis) in enumerate(zip(owners, header["bodyparts"].fields, axes, strict=True)):
        if axis in _AXES and owner != _NOBODY:
            if not joint or axis in columns[owner][joint]:
                raise header["bodyparts"].error(f"column {index + 1} has no name, or repeats {joint!r}")
            columns[owner][joint][axis] = index
    halves = [name for joints in columns.values() for name, at in joints.items() if {"x", "y"} - at.keys()]
    if halves or not columns:
        raise header["coords"].error(f"expected an x and a y for {halves[0] if halves else 'each joint'}")
    if wide := next((row for row in rows[end:] if len(row.fields) > len(axes)), None):
        raise wide.error(f"expected at most {len(axes)} columns, found {len(wide.fields)}")
    # Files that were joined end to end repeat their header.
    body = (row for row in rows[end:] if all(row.fields != each.fields for each in header.values()))
    return columns, [row.padded(len(axes)) for row in body]


def _line(row: Row, columns: _Columns, first: int) -> PoseRow:
    """A picture's name is one path, often from Windows, or three columns."""
    values = dict(enumerate(row.numbers(start=first, allow_nan=True), start=first))
    poses: dict[str, dict[str, list[float]]] = {}
    for owner, joints in columns.items():
        for joint, at in joints.items():
            if not np.isnan(values[at["x"]] + values[at["y"]]):
                poses.setdefault(owner, {})[joint] = [
                    values[at[axis]] if axis in at else np.nan for axis in _AXES
                ]
    name = "/".join(field for field in row.fields[:first] if field != "nan").replace("\\", "/")
    return PoseRow(f"{row.path}, line {row.number}", name, poses)


def _rows_of_hdf5(path: Path) -> list[Row]:
    """As its CSV twin would have them."""
    with needing_extra("animals", f"reading {path}"):
        import pandas
        import tables  # noqa: F401
    protect([path])
    _refuse_code(path)
    try:
        table = pandas.read_hdf(path)
        gap = [""] * (table.index.nlevels - 1)
        header = [[kind, *gap, *table.columns.get_level_values(kind)] for kind in table.columns.names]
        body = [[*(name if gap else [name]), *values] for name, *values in table.itertuples()]
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise FormatError(f"{path} does not hold DeepLabCut's table: {describe(error)}") from error
    return [Row(path, line, "", ",", [*map(str, cells)]) for line, cells in enumerate(header + body, start=1)]


class _PlainValues(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(f"it holds a pickled {module}.{name}")


def _refuse_code(path: Path) -> None:
    """PyTables unpickles what it finds, which could run any program. Tables need only plain values."""
    import h5py

    try:
        with h5py.File(path) as file:
            links = {"/": h5py.HardLink()}
            file.visititems_links(links.__setitem__)
            if not all(isinstance(link, h5py.HardLink) for link in links.values()):
                raise ValueError("it holds links")
            for attributes, key in ((file[name].attrs, key) for name in links for key in file[name].attrs):
                # PyTables stores booleans as bit fields, which h5py cannot read.
                is_flag = isinstance(attributes.get_id(key).get_type(), h5py.h5t.TypeBitfieldID)
                value = None if is_flag else attributes[key]
                text = (
                    value.encode() if isinstance(value, str) else value if isinstance(value, bytes) else b""
                )
                if key == "PSEUDOATOM" or b"tables.Leaf" in text:  # These are unpickled in other ways.
                    raise ValueError("it holds pickled objects")
                if text.endswith(b"."):
                    _PlainValues(io.BytesIO(text), encoding="bytes").load()
    except Exception as error:  # Damaged pickles raise many unrelated types.
        raise FormatError(f"{path} cannot be read safely ({describe(error)}); give its CSV twin") from error
