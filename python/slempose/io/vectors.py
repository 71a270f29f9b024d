"""Reading descriptors that other programs made."""

import os
import tokenize
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.errors import FormatError, InputError, needing_extra
from slempose.io.archive import check_unpacked_size
from slempose.io.arrays import Vectors as Vectors
from slempose.io.arrays import as_array, as_vectors, texts_of
from slempose.io.atomic import PathLike
from slempose.io.columns import column_roles, doubt_about
from slempose.io.named_arrays import Members, hdf5_members, matlab_members, npz_members, safetensors_members
from slempose.io.outputs import protect
from slempose.io.tables import is_value, read_table

_TEXMEX_TYPES = {".fvecs": "<f4", ".ivecs": "<i4", ".bvecs": "u1"}
_CONTAINERS = {
    ".mat": matlab_members,
    ".npz": npz_members,
    ".h5": hdf5_members,
    ".hdf5": hdf5_members,
    ".safetensors": safetensors_members,
}
VECTOR_SUFFIXES = frozenset({".npy", ".csv", ".tsv", ".parquet", *_TEXMEX_TYPES, *_CONTAINERS})
_UNREAD_SUFFIXES = (".pt", ".pth", ".pkl", ".pickle", ".feather", ".arrow", ".xlsx")

_DAMAGE = (ArithmeticError, EOFError, LookupError, OSError, RuntimeError, SyntaxError, TypeError, ValueError)
_SAMPLE_ROWS = 100


def read_vectors(path: PathLike) -> Vectors:
    """Read `.npy`, `.npz`, `.h5`, `.mat`, `.safetensors`, `.parquet`, `.csv`, `.tsv` or TEXMEX's `.fvecs`.

    A file with several matrices needs a path that ends in `:NAME`. A list of as many names gives the ids.
    A table may have a column of ids and one headed `group`, `label` or `class`.
    Only text is checked for NaN here, so that a large file is not read twice.
    """
    file, variable = split_variable(path)
    if file.suffix.lower() not in VECTOR_SUFFIXES:
        raise FormatError(
            f"{file} is of no kind that vectors are read from: use {', '.join(sorted(VECTOR_SUFFIXES))}"
        )
    with file.open("rb") as opened:
        if not opened.read(1):
            raise FormatError(f"{file} is empty")
    protect([file])
    try:
        vectors = _read(file, variable)
    except InputError:
        raise
    except (*_DAMAGE, tokenize.TokenError, zipfile.BadZipFile, zlib.error) as error:
        raise FormatError(f"{file} is damaged, or not what its name says ({error})") from error
    except MemoryError as error:
        raise FormatError(
            f"{file} is too large for the memory available; a .npy file is not loaded"
        ) from error
    values = vectors.values
    if values.ndim != 2 or values.size == 0 or values.dtype.kind not in "biuf":
        raise FormatError(f"{file} holds {values.dtype} of shape {values.shape}, not rows of real numbers")
    return vectors


def is_vector_file(path: PathLike) -> bool:
    """Whether the path's name says that it is meant for `read_vectors`."""
    file = split_variable(path)[0]
    return file.suffix.lower() in (*VECTOR_SUFFIXES, *_UNREAD_SUFFIXES) and not file.is_dir()


def split_variable(path: PathLike) -> tuple[Path, str | None]:
    """`FILE.h5:NAME` as the file and the name, which may hold slashes."""
    name, colon, variable = os.fspath(path).rpartition(":")
    if colon and Path(name).suffix.lower() in (*_CONTAINERS, ".parquet"):
        return Path(name), variable.lstrip("/")
    return Path(path), None


def _read(path: Path, variable: str | None) -> Vectors:
    suffix = path.suffix.lower()
    if suffix == ".npy":
        return Vectors(values=np.atleast_2d(np.asarray(np.lib.format.open_memmap(path, mode="r"))))
    if suffix in _TEXMEX_TYPES:
        return Vectors(values=_read_texmex(path, np.dtype(_TEXMEX_TYPES[suffix])))
    if suffix in _CONTAINERS:
        with _CONTAINERS[suffix](path) as members:
            return _choose(members, path, variable)
    return _read_parquet(path, variable) if suffix == ".parquet" else _read_text_table(path)


def _read_texmex(path: Path, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Each row is its length, as a 32-bit integer, and then its values."""
    raw = np.memmap(path, np.uint8, mode="r")
    dimensions = int.from_bytes(raw[:4].tobytes(), "little", signed=True)
    row_bytes = 4 + dimensions * dtype.itemsize
    if dimensions < 1 or len(raw) % row_bytes:
        raise FormatError(f"{path} is damaged: {len(raw)} bytes are not whole rows of {dimensions} values")
    rows = len(raw) // row_bytes
    lengths = np.ndarray((rows,), "<i4", raw, 0, (row_bytes,))
    if len(uneven := np.flatnonzero(lengths != dimensions)):
        raise FormatError(f"{path} is damaged: row {uneven[0]} does not have {dimensions} values")
    return np.ndarray((rows, dimensions), dtype, raw, 4, (row_bytes, dtype.itemsize))


def _choose(members: Members, path: Path, variable: str | None) -> Vectors:
    """The file's matrix, with the lists beside it that have an item for each of its rows."""
    matrices = [name for name, each in members.items() if len(each.shape) == 2 and not each.is_text]
    if variable is None:
        # Scalars and lists of labels often lie beside the one real matrix.
        wide = [name for name in matrices if min(members[name].shape) > 1] or matrices
        if not wide:
            raise FormatError(f"{path} holds no dense matrix of real numbers")
        if len(wide) > 1:
            raise InputError(f"{path} holds the matrices {', '.join(wide)}: choose one, as {path}:{wide[0]}")
        variable = wide[0]
    if variable not in matrices:
        raise InputError(f"{path} has no matrix {variable!r}, only: {', '.join(matrices) or 'none'}")
    values = as_array(members[variable].read())
    lists = {name: each for name, each in members.items() if len(each.shape) == 1}
    named = {each.shape[0] for each in lists.values() if each.is_text}
    if path.suffix.lower() == ".mat" and len(values) not in named and values.shape[1] in named:
        values = values.T  # MATLAB's users often keep vectors as columns.
    fitting = [name for name, each in lists.items() if each.shape[0] == len(values)]
    # Those in the matrix's own HDF5 group describe it; others may describe another of the same length.
    names = [name for name in fitting if Path(name).parent == Path(variable).parent]
    roles = column_roles([Path(name).name for name in names], [lists[name].is_text for name in names])
    ids, groups = (None if i is None else texts_of(lists[names[i]].read()) for i in (roles.ids, roles.groups))
    if ids and len(set(ids)) < len(ids) and groups and len(set(groups)) == len(groups):
        ids, groups = groups, ids
    elif ids and len(set(ids)) < len(ids) and path.suffix.lower() == ".mat":
        ids = None
    return Vectors(values=values, ids=ids, groups=groups)


def _read_parquet(path: Path, column: str | None) -> Vectors:
    with needing_extra("arrays", f"reading {path}"):
        from pyarrow import parquet, types
    with parquet.ParquetFile(path) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        cells = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
        check_unpacked_size(4 * cells, path.stat().st_size)
        fields = file.schema_arrow
        if column is not None and column not in fields.names:
            raise InputError(f"{path} has no column {column!r}, only: {', '.join(fields.names)}")
        wanted = [
            each.name for each in fields if column in (None, each.name) or not types.is_nested(each.type)
        ]
        return as_vectors(file.read(wanted), str(path))


def _read_text_table(path: Path) -> Vectors:
    table = read_table(path)
    table = replace(table, rows=[row for row in table.rows if not row.is_empty])
    header, columns = table.headings, [*zip(*map(table.cells, table.rows[:_SAMPLE_ROWS]), strict=True)]
    # A sheet's table may start in its second column.
    used = [i for i, cells in enumerate(columns) if any(cells) or (header and header[i])]
    words = [sum(cell != "" and not is_value(cell) for cell in columns[i]) for i in used]
    roles = column_roles(header and [header[i] for i in used], [2 * n > len(columns[0]) for n in words])
    dimensions = [used[i] for i in roles.dimensions]
    values = table.numbers(dimensions)
    ids, groups = (
        None if i is None else [row.cells()[used[i]] for row in table.rows] for i in (roles.ids, roles.groups)
    )
    if not header and _may_be_headings(values):
        raise table.rows[0].error("it may be a header or a row: delete it, or put a line of names above it")
    # Numbers that stand before the names may well be the ids.
    sure_ids = ids if header or roles.ids == 0 else None
    if doubt := doubt_about(values, sure_ids, header and [header[i] for i in dimensions]):
        raise FormatError(f"{path}: {doubt}")
    return Vectors(values=values, ids=ids, groups=groups)


def _may_be_headings(values: NDArray[np.float64]) -> bool:
    """Whether the first row rises as years or wavelengths do, and the second is of another kind."""
    if min(values.shape) < 2 or not ((steps := np.diff(values[:2]))[0] > 0).all():
        return False
    is_even, is_whole = np.ptp(steps, axis=1) == 0, (values[:2] % 1 == 0).all(axis=1)
    counts_from_zero = values[0, 0] == 0 and (steps[0] == 1).all()
    stands_out = is_whole[0] and (not is_whole[1] or (is_even[0] and not is_even[1]))
    rises_alone = values.shape[1] >= 8 and not (steps[1] > 0).all()
    return bool(counts_from_zero or (stands_out and values.shape[1] >= 3) or rises_alone)
