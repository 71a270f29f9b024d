"""Vectors that were computed before, found by a picture's content. The folder may be deleted at any time."""

import hashlib
import json
import os
import sqlite3
import threading
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import SlemposeWarning, describe
from slempose.io.atomic import PathLike
from slempose.retrieval.descriptors.base import Descriptor, Vector

# Raise this whenever the same descriptor starts to give other vectors.
_VERSION = 1
_SECONDS_TO_WAIT = 30


def default_folder() -> Path:
    if chosen := os.environ.get("SLEMPOSE_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "slempose")  # noqa: PTH111


def content_key(path: PathLike, box: ArrayLike | None) -> bytes:
    with Path(path).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    if box is not None:
        digest.update(np.asarray(box, "<f8").tobytes())
    return digest.digest()


class Cache:
    """One descriptor's SQLite file. If it cannot be used, work goes on without it, after one warning."""

    def __init__(self, folder: PathLike, descriptor: Descriptor) -> None:
        state = json.dumps([_VERSION, descriptor._state()], sort_keys=True, default=_digest)
        self._path = Path(folder, f"{descriptor._kind}-{hashlib.sha256(state.encode()).hexdigest()[:24]}.db")
        self._bytes = 4 * descriptor.dimensions
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        with self._guarded():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self._path, _SECONDS_TO_WAIT, check_same_thread=False)
            # Each vector has a checksum, so a crash can lose vectors but cannot change them.
            self._connection.executescript(
                "PRAGMA synchronous = OFF;"
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB, checksum INTEGER)"
            )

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
                self._connection.execute(
                    "INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", [key, data, zlib.crc32(key + data)]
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
                message = f"going on without the cache {self._path}, which may be deleted: {describe(error)}"
                warnings.warn(message, SlemposeWarning, stacklevel=2)


def _digest(array: NDArray[Any]) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()
