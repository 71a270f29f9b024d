"""The stored form of every model: a zip of a versioned JSON header and `.npy` arrays. No pickle.

A *state* is a tree of dicts and lists whose leaves are JSON values or NumPy arrays.
"""

import hashlib
import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from slempose.errors import FormatError, InputError
from slempose.io.atomic import PathLike
from slempose.io.outputs import writing

FORMAT_VERSION = 2
MAX_HEADER_BYTES = 64 << 20
_HEADER = "header.json"
_ARRAY = "$array"
_MAX_DEFLATE_RATIO = 1100
_ALWAYS_UNPACKED = 64 << 20

State = Mapping[str, Any]
Value = TypeVar("Value")


class Stored:
    """Checked access to a state that was read from a file, and so may hold anything."""

    def __init__(self, state: State, source: str = "state", prefix: str = "") -> None:
        self._state = state
        self.source = source
        self._prefix = prefix

    def __contains__(self, name: str) -> bool:
        return self._state.get(name) is not None

    def check(self, condition: object, problem: str) -> None:
        """Refuse the file unless `condition` holds."""
        if not condition:
            raise self.damage(problem)

    def damage(self, problem: str) -> FormatError:
        return FormatError(f"{self.source} is damaged: {problem}")

    def value(self, name: str, kind: type[Value]) -> Value:
        found = self._state.get(name)
        if kind is float and type(found) is int:
            found = float(found)
        self.check(isinstance(found, kind), f"'{self._prefix}{name}' is missing or not a {kind.__name__}")
        self.check(
            not isinstance(found, float) or math.isfinite(found), f"'{self._prefix}{name}' is not finite"
        )
        return found  # type: ignore[return-value]

    def values(self, name: str, kind: type[Value]) -> list[Value]:
        items = Stored({str(i): item for i, item in enumerate(self.value(name, list))}, *self._inside(name))
        return [items.value(key, kind) for key in items._state]

    def section(self, name: str) -> "Stored":
        return Stored(self.value(name, dict), *self._inside(name))

    def sections(self, name: str) -> list["Stored"]:
        return [Stored(item, *self._inside(f"{name}.{i}")) for i, item in enumerate(self.values(name, dict))]

    def array(
        self,
        name: str,
        shape: tuple[int | None, ...],
        dtype: DTypeLike = np.float32,
        *,
        within: tuple[float, float] | None = None,
    ) -> NDArray[Any]:
        """The array as `dtype`. In `shape`, None is any length. `within` bounds its values."""
        found = self.value(name, np.ndarray)
        label = f"'{self._prefix}{name}'"
        fits = found.ndim == len(shape) and all(
            n in (None, m) for n, m in zip(shape, found.shape, strict=True)
        )
        self.check(fits, f"{label} has shape {found.shape}, not {shape}")
        self.check(np.can_cast(found.dtype, dtype, "same_kind"), f"{label} has type {found.dtype}")
        with np.errstate(over="ignore"):
            result = np.asarray(found, dtype=dtype, order="C")
        if result.dtype.kind == "f":
            self.check(np.isfinite(result).all(), f"{label} holds NaN or infinity")
        elif result.dtype != found.dtype:
            self.check(np.array_equal(result, found), f"{label} is out of range")
        if within is not None:
            self.check(((result >= within[0]) & (result <= within[1])).all(), f"{label} is out of range")
        return result

    def _inside(self, name: str) -> tuple[str, str]:
        return self.source, f"{self._prefix}{name}."


def write_archive(path: PathLike, kind: str, state: State, *, compress: bool = True) -> None:
    """Store `state` atomically. The same state always gives the same bytes."""
    arrays: dict[str, NDArray[Any]] = {}

    def set_aside(leaf: object) -> object:
        if isinstance(leaf, np.generic):
            return leaf.item()
        if not isinstance(leaf, np.ndarray):
            raise TypeError(f"cannot store a {type(leaf).__name__}")
        name = f"{len(arrays)}.npy"
        arrays[name] = leaf
        return {_ARRAY: name}

    header = {"format": "slempose", "version": FORMAT_VERSION, "kind": kind, "state": state}
    text = json.dumps(header, default=set_aside, allow_nan=False, indent=1)

    def entry(name: str) -> zipfile.ZipInfo:
        info = zipfile.ZipInfo(name)
        info.compress_type = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
        return info

    with writing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(entry(_HEADER), text)
        for name, array in arrays.items():
            with archive.open(entry(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array, order="C"), (1, 0), allow_pickle=False)


def digest_of_state(state: object) -> str:
    """Tells states apart without writing them."""

    def of_array(array: Any) -> str:
        return hashlib.sha256(np.asarray(array).tobytes()).hexdigest()

    return hashlib.sha256(json.dumps(state, sort_keys=True, default=of_array).encode()).hexdigest()


def refuse_unless_archive(out: PathLike) -> None:
    """A command's model or descriptor may replace an earlier one, but no file of another kind."""
    if not (Path(out).is_file() and Path(out).stat().st_size):
        return
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(out) as archive:
        if _HEADER in archive.namelist():
            return
    raise InputError(f"{out} exists and is not a model or descriptor; it will not be replaced")


def read_archive(path: PathLike, kind: str) -> Stored:
    """Read what `write_archive` stored under the same `kind`."""
    with Path(path).open("rb") as file:
        try:
            header = _read_header(file, Path(path).stat().st_size)
        except (
            *(zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError),
            *(KeyError, RuntimeError, SyntaxError, tokenize.TokenError, TypeError, ValueError),
        ) as error:
            raise FormatError(f"{path} is damaged or not a slempose {kind} file ({error})") from error
    stored = Stored(header, str(path))
    if (version := stored.value("version", int)) > FORMAT_VERSION:
        raise FormatError(f"{path} has format version {version}: upgrade slempose to read it")
    if (found := stored.value("kind", str)) != kind:
        raise FormatError(f"{path} holds a {found}, not a {kind}")
    return Stored(stored.value("state", dict), str(path))


def check_zip(archive: zipfile.ZipFile, file_size: int) -> None:
    """Raise ValueError for a zip that could unpack to far more than it holds."""
    # Python unpacks bzip2 and LZMA without a bound, whatever size the zip states.
    if any(
        info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for info in archive.infolist()
    ):
        raise ValueError("it is not compressed with deflate")
    check_unpacked_size(sum(info.file_size for info in archive.infolist()), file_size)


def check_unpacked_size(unpacked: int, file_size: int) -> None:
    if unpacked > max(_MAX_DEFLATE_RATIO * file_size, _ALWAYS_UNPACKED):
        raise ValueError(f"it claims more than {_MAX_DEFLATE_RATIO:,} times its size in data")


def _read_header(file: IO[bytes], file_size: int) -> State:
    with zipfile.ZipFile(file) as archive:
        check_zip(archive, file_size)
        if archive.getinfo(_HEADER).file_size > MAX_HEADER_BYTES:
            raise ValueError("its header is too large")
        with archive.open(_HEADER) as member:
            text = member.read(MAX_HEADER_BYTES)  # Without a size, all is unpacked, even past the stated one.
        unread = set(archive.namelist())

        def load_arrays(node: dict[str, Any]) -> object:
            if _ARRAY not in node:
                return node
            unread.remove(node[_ARRAY])
            return _read_array(archive, node[_ARRAY])

        header = json.loads(text, object_hook=load_arrays)
    if not isinstance(header, dict) or header.get("format") != "slempose":
        raise ValueError("its header is not ours")
    return header


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        # Checked before reading, because NumPy allocates whatever the header claims.
        size = archive.getinfo(name).file_size - member.tell()
        if dtype.kind not in "biuf" or math.prod(shape) * dtype.itemsize != size:
            raise ValueError(f"array {name} does not match its header")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
