"""An index's arrays: headerless files of rows that only ever grow, and are read by mapping them."""

import mmap
import os
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from slempose.errors import FormatError
from slempose.io.archive import Stored
from slempose.io.atomic import naming_file
from slempose.retrieval.local import BLOCK_ROWS, FEATURES_COLUMN

Block = dict[str, NDArray[Any]]
"""The same rows of several columns, by name."""

POSTINGS_COLUMN = "local_postings"
"""The inverted file. It alone has a row for each full block of entries, not for each entry."""

TYPES = {
    "keys": ["<i8"],
    "vectors": ["<f4", "<f2"],
    "terms": ["<f4", "<f8"],
    "scales": ["<f4"],
    "codes": ["|u1"],
    FEATURES_COLUMN: ["|u1"],
    POSTINGS_COLUMN: ["|u1"],
}


@dataclass(frozen=True)
class Column:
    """What the catalogue records about one file. Bytes beyond the committed rows mean nothing."""

    name: str
    version: int
    dtype: str
    width: int
    checksum: int = 0

    @classmethod
    def like(cls, name: str, version: int, rows: NDArray[Any]) -> Self:
        return cls(name, version, rows.dtype.newbyteorder("<").str, rows.shape[1])

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        name, dtype = stored.value("name", str), stored.value("dtype", str)
        version, width, checksum = (stored.value(key, int) for key in ("version", "width", "checksum"))
        stored.check(dtype in TYPES.get(name, []) and width > 0, f"it lists an unknown column, {name!r}")
        return cls(name, version, dtype, width, checksum)

    @property
    def file_name(self) -> str:
        return f"{self.name}.{self.version}.bin"

    @property
    def row_bytes(self) -> int:
        return self.width * np.dtype(self.dtype).itemsize

    def rows_for(self, entries: int) -> int:
        return entries // BLOCK_ROWS if self.name == POSTINGS_COLUMN else entries

    def map(self, folder: Path, entries: int) -> NDArray[Any]:
        """The rows of the first `entries`, read-only. They stay valid even if the file is deleted."""
        if (rows := self.rows_for(entries)) == 0:
            return np.empty((0, self.width), self.dtype)
        path = folder / self.file_name
        if path.stat().st_size < rows * self.row_bytes:
            raise FormatError(f"{path} is damaged: it is too short for the index's {entries} rows")
        with path.open("rb") as file:
            mapped = mmap.mmap(file.fileno(), rows * self.row_bytes, access=mmap.ACCESS_READ)
        return np.ndarray((rows, self.width), self.dtype, mapped)

    def append(self, folder: Path, blocks: Iterable[NDArray[Any]]) -> Self:
        """Add rows at the file's end; returns the record that includes them."""
        checksum = self.checksum
        with naming_file(path := folder / self.file_name), path.open("ab") as file:
            for block in blocks:
                data = np.ascontiguousarray(block, self.dtype).data
                file.write(data)
                checksum = zlib.crc32(data, checksum)
        return replace(self, checksum=checksum)

    def verify(self, folder: Path, mapped: NDArray[Any]) -> None:
        if zlib.crc32(mapped.data) != self.checksum:
            raise FormatError(f"{folder / self.file_name} is damaged: its checksum is wrong")


def release(rows: NDArray[Any]) -> None:
    """Stop a mapped column, or the one that `rows` is a slice of, from counting as this process's memory."""
    owner: Any = rows
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, mmap.mmap):
        owner.madvise(mmap.MADV_DONTNEED)


def flush_to_disk(path: Path) -> None:
    """Make a file's bytes, or a folder's names, survive a power cut."""
    with naming_file(path):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
