"""Files of several named arrays, each opened by its own library: MATLAB, `.npz`, HDF5 and safetensors."""

import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from slempose.errors import FormatError, needing_extra
from slempose.io.archive import check_unpacked_size, check_zip
from slempose.io.matlab import matlab_variables

_NUMERIC_CLASSES = (b"double", b"single", b"int", b"uint", b"logical")


class Member(NamedTuple):
    """An array that is read only if it is wanted."""

    shape: tuple[int, ...]
    is_text: bool
    read: Callable[[], NDArray[Any]]

    @classmethod
    def of(cls, array: NDArray[Any]) -> "Member":
        return cls(array.shape, array.dtype.kind == "U", lambda: array)


Members = dict[str, Member]


@contextmanager
def npz_members(path: Path) -> Iterator[Members]:
    def describe(name: str) -> Member:
        with arrays.zip.open(f"{name}.npy") as member:
            is_old = np.lib.format.read_magic(member) == (1, 0)
            header = np.lib.format.read_array_header_1_0 if is_old else np.lib.format.read_array_header_2_0
            shape, _, dtype = header(member)
        check_unpacked_size(math.prod(shape) * dtype.itemsize, path.stat().st_size)
        return Member(shape, dtype.kind in "USO", partial(refuse if dtype.hasobject else arrays.get, name))

    def refuse(name: str) -> NDArray[Any]:
        raise FormatError(f"{path}: {name!r} is pickled, and reading it could run code; save it .astype(str)")

    with zipfile.ZipFile(path) as archive:
        check_zip(archive, path.stat().st_size)
    with np.load(path, allow_pickle=False) as arrays:
        yield {name: describe(name) for name in arrays.files}


@contextmanager
def hdf5_members(path: Path) -> Iterator[Members]:
    import h5py

    members = {}

    def note(name: str, node: Any) -> None:
        if "pandas_type" in node.attrs:
            raise FormatError(
                f"{path} is a data frame of pandas, and reading it could run code: save it as Parquet, "
                "or pass the result of pandas.read_hdf"
            )
        if isinstance(node, h5py.Dataset) and node.shape:
            is_text = h5py.check_string_dtype(node.dtype) is not None
            members[name] = Member(node.shape, is_text, partial(_read_dataset, node, path))

    with h5py.File(path, "r") as file:
        file.visititems(note)
        yield members


@contextmanager
def safetensors_members(path: Path) -> Iterator[Members]:
    with needing_extra("arrays", f"reading {path}"):
        import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
        from safetensors import SafetensorError, safe_open
    try:
        with safe_open(path, "numpy") as file:
            shapes = {name: tuple(file.get_slice(name).get_shape()) for name in file.keys()}  # noqa: SIM118
            yield {
                name: Member(shape, False, partial(file.get_tensor, name)) for name, shape in shapes.items()
            }
    except SafetensorError as error:
        raise ValueError(error) from error


@contextmanager
def matlab_members(path: Path) -> Iterator[Members]:
    import h5py

    if not h5py.is_hdf5(path):
        yield {name: Member.of(array) for name, array in _classic_variables(path)}
        return
    with h5py.File(path, "r") as file:
        yield dict(_hdf5_variables(file, path))


def _read_dataset(node: Any, path: Path) -> NDArray[Any]:
    check_unpacked_size(node.nbytes, path.stat().st_size)
    return node[()]


def _classic_variables(path: Path) -> Iterator[tuple[str, NDArray[Any]]]:
    for name, value in matlab_variables(path):
        if not name or value is None:
            continue
        if value.dtype.kind in "biuf":
            yield name, value
        elif value.dtype.kind == "U" and value.size > 1:
            yield name, np.char.rstrip(value.ravel())
        elif value.dtype.kind == "O" and all(isinstance(cell, str) for cell in value.flat):
            yield name, value.ravel().astype(str)


def _hdf5_variables(file: Any, path: Path) -> Iterator[tuple[str, Member]]:
    """MATLAB 7.3 files are HDF5, with every array transposed and cells as references."""
    import h5py

    def matlab_class(node: Any) -> bytes:
        return bytes(np.bytes_(node.attrs.get("MATLAB_class", b"double")))

    def transposed(node: Any) -> NDArray[Any]:
        return _read_dataset(node, path).T

    for name, node in file.items():
        if not isinstance(node, h5py.Dataset) or node.ndim != 2:
            continue
        if node.dtype.kind in "biuf" and matlab_class(node).startswith(_NUMERIC_CLASSES):
            yield name, Member(node.shape[::-1], False, partial(transposed, node))
        elif matlab_class(node) == b"cell":
            cells = [file[reference] for reference in _read_dataset(node, path).flat]
            if all(matlab_class(cell) == b"char" for cell in cells):
                codes = (_read_dataset(cell, path).astype("<u2").tobytes() for cell in cells)
                yield name, Member.of(np.array([each.decode("utf-16-le") for each in codes], str))
