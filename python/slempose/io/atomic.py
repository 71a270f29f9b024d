"""Replacing a file so that a crash or a full disk leaves either the old one or the new one.

This is the mechanism alone. A path that a user chose goes through `slempose.io.outputs`.
"""

import errno
import fcntl
import hashlib
import io
import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

PathLike = str | os.PathLike[str]

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A seekable binary file that takes the place of `path` if the block ends without an error.

    Its `name` is that of a hidden file beside `path`. Errors in writing name `path`.
    """
    target = Path(os.path.realpath(path))
    with ExitStack() as stack:
        with naming_file(path):
            # Simultaneous writers take further slots; a killed writer's file goes when its slot is next used.
            slots = (_held(target, str(slot), path) for slot in itertools.count())
            raw = next(filter(None, map(stack.enter_context, slots)))
        with suppress(OSError):  # There may be no earlier file, or no modes on this disk.
            shutil.copymode(target, raw.name)
        file = io.BufferedRandom(raw)
        try:
            yield file
        except OSError as error:
            if error.errno in DISK_FULL and error.filename is None:  # A library wrote to the descriptor.
                raise OSError(error.errno, error.strerror, os.fspath(path)) from error
            raise
        with naming_file(path):
            file.flush()
            os.fsync(file.fileno())
            Path(raw.name).replace(target)


@contextmanager
def claiming(path: PathLike) -> Iterator[None]:
    """Keep other runs that claim `path` out. This also shows at once whether its folder can be written."""
    with ExitStack() as stack:
        with naming_file(path):
            held = stack.enter_context(_held(Path(os.path.realpath(path)), "claim", path))
        if held is None:
            raise OSError(errno.EBUSY, "another run is writing it", os.fspath(path))
        yield


def remove_abandoned(folder: PathLike) -> None:
    """Remove the hidden files that killed runs left in a folder."""
    for path in Path(folder).glob(f".{'[0-9a-f]' * 32}.tmp"):
        _remove_unless_held(path)


class NamedFile(io.FileIO):
    """A file whose errors in writing name the path that the user gave."""

    def __init__(self, file: PathLike | int, mode: str, shown: PathLike) -> None:
        super().__init__(file if isinstance(file, int) else os.fspath(file), mode)
        self._shown = shown

    def write(self, data: Any, /) -> int:
        with naming_file(self._shown):
            return super().write(data)


@contextmanager
def naming_file(path: PathLike) -> Iterator[None]:
    """A full disk's error does not say which file was being written."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error


@contextmanager
def _held(target: Path, slot: str, shown: PathLike) -> Iterator[NamedFile | None]:
    """A new hidden file beside `target`, locked while the block lasts; None if another run holds it."""
    digest = hashlib.blake2b(os.fsencode(f"{target.name}/{slot}"), digest_size=16).hexdigest()
    hidden = target.with_name(f".{digest}.tmp")
    _remove_unless_held(hidden)
    try:
        file = NamedFile(hidden, "x+", shown)
    except FileExistsError:
        file = None
    if file is None:
        yield None
        return
    with file:
        if not _lock(file.fileno(), hidden):  # Another run has just taken it for abandoned.
            yield None
            return
        try:
            yield file
        finally:
            if _is_at(file.fileno(), hidden):
                hidden.unlink()


def _remove_unless_held(hidden: Path) -> None:
    with suppress(OSError):
        descriptor = os.open(hidden, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            if _lock(descriptor, hidden):
                hidden.unlink()
        finally:
            os.close(descriptor)


def _lock(descriptor: int, path: Path) -> bool:
    """The system drops such a lock when its process ends, however that happens."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # Some network disks have no locks.
    return _is_at(descriptor, path)


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.lstat())
    except FileNotFoundError:
        return False
