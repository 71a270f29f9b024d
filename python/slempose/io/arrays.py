"""Arrays as users hold them: tensors, data frames and columns of arrays all become NumPy's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError
from slempose.io.columns import column_roles, doubt_about


@dataclass(frozen=True, kw_only=True, eq=False)
class Vectors:
    """One descriptor per row, with whatever their source says about the rows."""

    values: NDArray[Any]
    """(rows, dimensions) in the source's own real type. Mapped, not loaded, where a file's format allows."""
    ids: list[str] | None = None
    groups: list[str] | None = None


def as_array(values: Any) -> NDArray[Any]:
    """Like `np.asarray`, which copies no array, but also for what that refuses or misreads.

    A tensor may have gradients, lie on another device or be of a type that NumPy lacks. A list or column
    may hold arrays or tensors. A data frame gives its dimensions, without its ids and groups.
    """
    if _is_frame(values):
        return _frame_vectors(values)[0].values
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() and values.element_size() < 4 else values
    elif isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        values = [as_array(each) for each in values]
    array = np.asarray(values)
    if array.dtype == object and array.ndim and array.size:
        array = np.asarray([as_array(each) if hasattr(each, "detach") else each for each in array.tolist()])
    # JAX and safetensors give bfloat16 and float8 as types of their own.
    is_exotic = array.dtype.type.__name__.startswith(("bfloat", "float8"))
    return array.astype(np.float32) if is_exotic else array


def as_vectors(values: Any, name: str = "the data frame") -> Vectors:
    """`as_array`, with the ids and groups of a data frame of pandas, Polars or Arrow."""
    if not _is_frame(values):
        return Vectors(values=as_array(values))
    vectors, headings = _frame_vectors(values, name)
    if headings and (doubt := doubt_about(vectors.values, vectors.ids, headings)):
        raise InputError(f"{name}: {doubt}")
    return vectors


def texts_of(column: NDArray[Any]) -> list[str]:
    return [
        each.decode(errors="replace") if isinstance(each, bytes) else str(each) for each in column.tolist()
    ]


def _is_frame(values: Any) -> bool:
    return hasattr(values, "columns")


def _frame_vectors(frame: Any, name: str = "the data frame") -> tuple[Vectors, list[str]]:
    """Also the headings of the dimensions; none if one column holds whole vectors."""
    if hasattr(frame, "reset_index"):
        pairs = list(frame.items())
        if frame.index.name is not None or frame.index.dtype.kind not in "iu":
            pairs.insert(0, ("index", frame.index))
    else:
        pairs = [
            (heading, frame[heading]) for heading in getattr(frame, "column_names", None) or frame.columns
        ]
    header, columns = [str(heading) for heading, _ in pairs], [np.asarray(column) for _, column in pairs]
    nested = [i for i, column in enumerate(columns) if len(column) and np.ndim(column[0])]
    nested = [i for i in nested if "embed" in header[i].lower() or "vector" in header[i].lower()] or nested
    if len(nested) > 1:
        raise InputError(f"{name} has vectors in {' and '.join(header[i] for i in nested)}: keep one column")
    is_text = [len(column) > 0 and isinstance(column[0], str | bytes) for column in columns]
    roles = column_roles(header, is_text)
    chosen = nested or roles.dimensions
    if not chosen:
        raise InputError(f"{name} has no column of numbers")
    for i in chosen:
        try:
            columns[i] = as_array(columns[i])
        except ValueError as error:
            raise InputError(
                f"{name}: the vectors in {header[i]!r} differ in length, or are missing"
            ) from error
        if columns[i].dtype.kind not in "biuf":
            raise InputError(f"{name}: the column {header[i]!r} does not hold numbers throughout")
    values = columns[nested[0]] if nested else np.column_stack([columns[i] for i in chosen])
    ids, groups = (
        None if i is None or i in nested else texts_of(columns[i]) for i in (roles.ids, roles.groups)
    )
    return Vectors(values=values, ids=ids, groups=groups), [] if nested else [header[i] for i in chosen]
