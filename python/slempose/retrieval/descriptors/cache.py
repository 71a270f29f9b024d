"""Vectors that were computed before, found by a picture's content. The folder may be deleted at any time.

It keeps to its limit by forgetting a descriptor's oldest vectors, and the descriptors least recently used.
"""

import hashlib
import os
import re
import sqlite3
import threading
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from slempose.errors import InputError, SlemposeWarning, describe
from slempose.io.archive import digest_of_state
from slempose.io.atomic import PathLike
from slempose.io.cache import cache_folder
from slempose.retrieval.descriptors.base import Descriptor, Vector

# Raise this whenever the same descriptor starts to give other vectors.
_VERSION = 1
_SECONDS_TO_WAIT = 30
_DEFAULT_GIGABYTES = "4"
_ROW_OVERHEAD = 2200  # In bytes, at most: a key, and the unused part of one of SQLite's pages.
_FILE_NAME = re.compile(r"\w+-[0-9a-f]{24}\.db")


@contextmanager
def open_caches(where: bool | PathLike, parts: Sequence[Descriptor]) -> Iterator[dict[Descriptor, "Cache"]]:
    """One for each descriptor, all with room for the same number of pictures; or none at all."""
    limit = 0 if where is False else _limit()
    rows = limit // sum(4 * part.dimensions + _ROW_OVERHEAD for part in parts)
    if not rows:
        yield {}
        return
    folder = cache_folder() if isinstance(where, bool) else Path(where)
    with ExitStack() as stack:
        caches = {part: stack.enter_context(closing(Cache(folder, part, rows))) for part in parts}
        yield caches
    _make_room(folder, limit, {cache.path for cache in caches.values()})


def _limit() -> int:
    text = os.environ.get("SLEMPOSE_CACHE_GB") or _DEFAULT_GIGABYTES
    if not re.fullmatch(r"\d{1,9}(\.\d+)?", text):
        raise InputError(f"SLEMPOSE_CACHE_GB must be a number of gigabytes, or 0 for no cache, not {text!r}")
    return round(1e9 * float(text))


def _make_room(folder: Path, limit: int, in_use: set[Path]) -> None:
    with suppress(OSError):  # Another process may be doing the same.
        files = {path: path.stat() for path in folder.iterdir() if _FILE_NAME.fullmatch(path.name)}
        total = sum(status.st_size for status in files.values())
        for path in sorted(files.keys() - in_use, key=lambda path: files[path].st_mtime_ns):
            if total > limit:
                path.unlink()
                total -= files[path].st_size


def content_key(path: PathLike, box: ArrayLike | None) -> bytes:
    with Path(path).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    if box is not None:
        digest.update(np.asarray(box, "<f8").tobytes())
    return digest.digest()


class Cache:
    """One descriptor's SQLite file. If it cannot be used, work goes on without it, after one warning."""

    def __init__(self, folder: Path, descriptor: Descriptor, rows: int) -> None:
        digest = digest_of_state([_VERSION, descriptor.state()])
        self.path = Path(folder, f"{descriptor.kind}-{digest[:24]}.db")
        self._rows = rows
        self._bytes = 4 * descriptor.dimensions
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        with self._guarded():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self.path, timeout=_SECONDS_TO_WAIT, check_same_thread=False)
            # Each vector has a checksum, so a crash can lose vectors but cannot change them.
            self._connection.executescript(
                "PRAGMA synchronous = OFF; PRAGMA auto_vacuum = FULL;"
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB, checksum INTEGER)"
            )
            with suppress(PermissionError):
                self.path.touch()

    def get(self, key: bytes) -> Vector | None:
        found = None
        with self._guarded():
            if self._connection:
                query = "SELECT CAST(vector AS BLOB), checksum FROM vectors WHERE key = ?"
                found = self._connection.execute(query, [key]).fetchone()
        if found is None or len(found[0] or b"") != self._bytes or zlib.crc32(key + found[0]) != found[1]:
            return None
        return np.frombuffer(found[0], "<f4")

    def put(self, key: bytes, vector: Vector) -> None:
        data = vector.astype("<f4").tobytes()
        with self._guarded():
            if self._connection:
                added = self._connection.execute(
                    "INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", [key, data, zlib.crc32(key + data)]
                )
                self._connection.execute(
                    "DELETE FROM vectors WHERE rowid <= ? - ?", [added.lastrowid, self._rows]
                )
                self._connection.commit()

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (sqlite3.Error, OSError) as error:
                self._disconnect()
                message = f"going on without the cache {self.path}, which may be deleted: {describe(error)}"
                warnings.warn(message, SlemposeWarning, stacklevel=2)
