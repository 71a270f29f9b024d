"""Variables from MATLAB files of version 5 to 7.

SciPy's reader trusts the types and sizes in a file, so a damaged one can crash the interpreter.
"""

import math
import struct
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.errors import FormatError
from slempose.io.atomic import PathLike
from slempose.io.outputs import protect

_HEADER = 128
_BYTE_ORDERS = {b"\x00\x01IM": "<", b"\x01\x00MI": ">"}
_MATRIX, _COMPRESSED, _UTF8 = 14, 15, 16
_STORED_AS = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_STORED_AS |= {17: "u2", 18: "u4"}
_CELL, _STRUCT, _CHAR = 1, 2, 4
_NUMBER_CLASSES = dict(enumerate(["f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], start=6))
_COMPLEX_FLAG = 0x800
_MAX_NESTING = 32
_MAX_VARIABLE_BYTES = 1 << 31  # MATLAB's own limit for these versions


def read_matlab(path: PathLike, variable: str) -> NDArray[Any]:
    """One variable without its axes of length 1. A struct array has a field per member."""
    found = next((value for name, value in matlab_variables(path) if name == variable), None)
    if found is None:
        raise FormatError(f"{path} has no variable {variable!r}")
    return _squeezed(found)


def matlab_variables(path: PathLike) -> Iterator[tuple[str, NDArray[Any] | None]]:
    """Real numbers, text, cells and structs; anything else is None. What they contain is squeezed."""
    protect([path])
    content = memoryview(Path(path).read_bytes())
    order = _BYTE_ORDERS.get(bytes(content[_HEADER - 4 : _HEADER]))
    if order is None:
        raise FormatError(f"{path} is not a MATLAB file of version 5 to 7; in MATLAB, save it with -v7")
    parser = _Parser(order)
    try:
        for kind, body in parser.elements(content[_HEADER:]):
            if kind == _COMPRESSED:
                ((kind, body),) = parser.elements(parser.inflated(body))
            if kind != _MATRIX:
                raise ValueError("an element is not a variable")
            yield parser.matrix(body, depth=0)
    except (LookupError, OverflowError, TypeError, ValueError, struct.error, zlib.error) as error:
        raise FormatError(f"{path} is a damaged MATLAB file ({error})") from error


def _squeezed(value: NDArray[Any] | None) -> Any:
    if value is None or (value.size == 1 and value.dtype.names is None):
        return None if value is None else value.item()
    return value.squeeze() if value.size else value.ravel()


class _Parser:
    def __init__(self, order: str) -> None:
        self._order = order
        self._tag = struct.Struct(f"{order}II")

    def elements(self, content: memoryview) -> list[tuple[int, memoryview]]:
        """Each element's type and bytes."""
        found, at, end = [], 0, len(content)
        while at < end:
            kind, size = self._tag.unpack_from(content, at)
            if kind >> 16:  # Up to four bytes share eight with their tag.
                found.append((kind & 0xFFFF, content[at + 4 : at + 4 + min(kind >> 16, 4)]))
                size = 0
            elif kind == 0 or at + 8 + size > end:
                raise ValueError("an element is cut short")
            else:
                found.append((kind, content[at + 8 : at + 8 + size]))
            at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)
        return found

    def inflated(self, packed: memoryview) -> memoryview:
        """A compressed element, of no more than the size that its own tag states."""
        _, size = self._tag.unpack(zlib.decompressobj().decompress(packed, self._tag.size))
        if size > _MAX_VARIABLE_BYTES:
            raise ValueError("a variable is larger than 2 GB")
        inflater = zlib.decompressobj()
        content = inflater.decompress(packed, size + 2 * self._tag.size)
        if not inflater.eof:
            raise ValueError("a variable is not of the size that it states")
        return memoryview(content)

    def matrix(self, content: memoryview, depth: int) -> tuple[str, NDArray[Any] | None]:
        if not content:
            return "", np.empty((0, 0))
        if depth > _MAX_NESTING:
            raise ValueError(f"it is nested more than {_MAX_NESTING} deep")
        (_, flag_bytes), (_, sides), (_, name), *rest = self.elements(content)
        flags, _ = self._tag.unpack(flag_bytes)
        kind = flags & 0xFF
        if flags & _COMPLEX_FLAG or not (kind in _NUMBER_CLASSES or kind in (_CELL, _STRUCT, _CHAR)):
            return str(name, "latin-1"), None
        shape = struct.unpack(f"{self._order}{len(sides) // 4}I", sides)
        if kind == _CELL:
            value = self._members(rest, depth).reshape(shape, order="F")
        elif kind == _STRUCT:
            value = self._structs(rest, shape, depth)
        elif kind == _CHAR:
            value = self._text(*rest[0], shape)
        else:
            value = self._numbers(*rest[0]).astype(_NUMBER_CLASSES[kind]).reshape(shape, order="F")
        return str(name, "latin-1"), value

    def _numbers(self, kind: int, content: memoryview) -> NDArray[Any]:
        return np.frombuffer(content, self._order + _STORED_AS[kind])

    def _text(self, kind: int, content: memoryview, shape: tuple[int, ...]) -> NDArray[np.str_]:
        text = (
            str(content, "utf-8")
            if kind == _UTF8
            else "".join(map(chr, self._numbers(kind, content).tolist()))
        )
        rows = min(shape[0], len(text))
        return np.array([text[row::rows] for row in range(rows)], str)

    def _members(self, elements: list[tuple[int, memoryview]], depth: int) -> NDArray[np.object_]:
        values = (_squeezed(self.matrix(body, depth + 1)[1]) for _, body in elements)
        return np.fromiter(values, object, len(elements))

    def _structs(
        self, rest: list[tuple[int, memoryview]], shape: tuple[int, ...], depth: int
    ) -> NDArray[Any]:
        width, packed = int(self._numbers(*rest[0])[0]), str(rest[1][1], "latin-1")
        names = [packed[at : at + width].partition("\0")[0] for at in range(0, len(packed), width)]
        # MATLAB can repeat a field's name. SciPy calls the repeats _1_name, _2_name and so on.
        seen: Counter[str] = Counter()
        for i, name in enumerate(names):
            names[i] = f"_{seen[name]}_{name}" if seen[name] else name
            seen[name] += 1
        if not names:
            return np.empty((0, 0))
        members = self._members(rest[2:], depth).reshape(math.prod(shape), len(names))
        records = np.empty(len(members), [(name, object) for name in names])
        for name, column in zip(names, members.T, strict=True):
            records[name] = column
        return records.reshape(shape, order="F")
