"""Reading descriptors that other programs made: NumPy, TEXMEX, MATLAB and CSV files."""

import tokenize
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.errors import FormatError, InputError
from slempose.io.atomic import PathLike
from slempose.io.matlab import matlab_variables
from slempose.io.vector_table import read_vector_table

_TEXMEX_TYPES = {".fvecs": "<f4", ".ivecs": "<i4", ".bvecs": "u1"}
VECTOR_SUFFIXES = frozenset({".npy", ".mat", ".csv", ".tsv", *_TEXMEX_TYPES})

_NUMERIC_CLASSES = (b"double", b"single", b"int", b"uint", b"logical")


@dataclass(frozen=True, kw_only=True, eq=False)
class Vectors:
    """One descriptor per row, with whatever the file says about the rows."""

    values: NDArray[Any]
    """(rows, dimensions) in the file's own real type. Mapped, not loaded, where the format allows."""
    ids: list[str] | None = None
    groups: list[str] | None = None


def read_vectors(path: PathLike) -> Vectors:
    """Read a `.npy`, `.fvecs`, `.ivecs`, `.bvecs`, `.mat`, `.csv` or `.tsv` file.

    A MATLAB file with several matrices needs a path that ends in `.mat:NAME`. A cell array of as many
    names gives the ids, and tells whether vectors are rows or columns; otherwise they are rows.
    A table may have a header, a column of ids and one headed `group`, `label` or `class`.
    Only tables are checked for NaN here, so that a large file is not read twice.
    """
    file, variable = split_variable(path)
    suffix = file.suffix.lower()
    if suffix not in VECTOR_SUFFIXES:
        raise FormatError(f"{file} is not a vector file: use {', '.join(sorted(VECTOR_SUFFIXES))}")
    with file.open("rb") as opened:
        if not opened.read(1):
            raise FormatError(f"{file} is empty")
    if suffix == ".npy":
        vectors = Vectors(values=_read_npy(file))
    elif suffix == ".mat":
        vectors = _read_matlab(file, variable)
    elif suffix in _TEXMEX_TYPES:
        vectors = Vectors(values=_read_texmex(file, np.dtype(_TEXMEX_TYPES[suffix])))
    else:
        table, ids, groups = read_vector_table(file)
        vectors = Vectors(values=table, ids=ids, groups=groups)
    values = vectors.values
    if values.ndim != 2 or values.size == 0 or values.dtype.kind not in "biuf":
        raise FormatError(f"{file} holds {values.dtype} of shape {values.shape}, not rows of real numbers")
    return vectors


def is_vector_file(path: PathLike) -> bool:
    """Whether the path's name says that `read_vectors` reads it."""
    file = split_variable(path)[0]
    return file.suffix.lower() in VECTOR_SUFFIXES and not file.is_dir()


def split_variable(path: PathLike) -> tuple[Path, str | None]:
    name, colon, variable = Path(path).name.rpartition(":")
    if colon and name.lower().endswith(".mat"):
        return Path(path).with_name(name), variable
    return Path(path), None


def _read_npy(path: Path) -> NDArray[Any]:
    try:
        values = np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, SyntaxError, TypeError, OverflowError, tokenize.TokenError) as error:
        raise FormatError(f"{path} is damaged or not an array of numbers ({error})") from error
    return values[None] if values.ndim == 1 else values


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


def _read_matlab(path: Path, variable: str | None) -> Vectors:
    import h5py

    try:
        matrices, name_lists = (_hdf5_variables if h5py.is_hdf5(path) else _classic_variables)(path)
    except FormatError:
        raise
    except (ArithmeticError, LookupError, OSError, RuntimeError, TypeError, ValueError) as error:
        raise FormatError(f"{path} is damaged or not a MATLAB file ({error})") from error
    if variable is None:
        # Scalars and lists of labels often lie beside the one real matrix.
        wide = [name for name, matrix in matrices.items() if min(matrix.shape) > 1] or list(matrices)
        if not wide:
            raise FormatError(f"{path} holds no dense matrix of real numbers")
        if len(wide) > 1:
            raise InputError(f"{path} holds the matrices {', '.join(wide)}: choose one, as {path}:{wide[0]}")
        variable = wide[0]
    if variable not in matrices:
        raise InputError(f"{path} has no matrix {variable!r}, only: {', '.join(matrices) or 'none'}")
    for values in (matrices[variable], matrices[variable].T):
        for names in name_lists:
            if len(set(names)) == len(names) == len(values):
                return Vectors(values=values, ids=names)
    return Vectors(values=matrices[variable])


def _classic_variables(path: Path) -> tuple[dict[str, NDArray[Any]], list[list[str]]]:
    matrices, name_lists = {}, []
    for name, value in matlab_variables(path):
        if not name or value is None:
            continue
        if value.dtype.kind in "biuf" and value.ndim == 2:
            matrices[name] = value
        elif value.dtype.kind == "U" and value.size > 1:
            name_lists.append([str(text).rstrip() for text in value.flat])
        elif value.dtype.kind == "O" and all(isinstance(cell, str) for cell in value.flat):
            name_lists.append(list(value.flat))
    return matrices, name_lists


def _hdf5_variables(path: Path) -> tuple[dict[str, NDArray[Any]], list[list[str]]]:
    """MATLAB 7.3 files are HDF5, with every array transposed and cells as references."""
    import h5py

    def matlab_class(node: Any) -> bytes:
        return bytes(np.bytes_(node.attrs.get("MATLAB_class", b"double")))

    matrices, name_lists = {}, []
    with h5py.File(path, "r") as file:
        for name, node in file.items():
            if not isinstance(node, h5py.Dataset) or node.ndim != 2:
                continue
            if node.dtype.kind in "biuf" and matlab_class(node).startswith(_NUMERIC_CLASSES):
                matrices[name] = node[()].T
            elif matlab_class(node) == b"cell":
                cells = [file[reference] for reference in node[()].flat]
                if all(matlab_class(cell) == b"char" for cell in cells):
                    name_lists.append(
                        [cell[()].astype("<u2").tobytes().decode("utf-16-le") for cell in cells]
                    )
    return matrices, name_lists
