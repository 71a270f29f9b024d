"""The guard that every output passes: it replaces no input, and no picture or video that is not ours."""

import errno
import io
import mmap
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from slempose.errors import InputError
from slempose.io.atomic import NamedFile, PathLike, replacing
from slempose.io.kinds import MEDIA_SUFFIXES

MARK = "Drawn by slempose"
"""In the metadata of each picture and video that we write. Only such a one may be replaced."""

# The first bytes of JPEG, PNG, GIF, TIFF, WebP and AVI, MP4 and HEIF, Matroska, and JPEG 2000.
_MEDIA = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8|II\*\0|MM\0\*|RIFF|\0...ftyp|\x1aE\xdf\xa3|\0\0\0\x0cjP", re.DOTALL
)
_METADATA_BYTES = 16 << 20  # at either end of a file; an MP4 file has its index there too
_DESCRIPTOR = re.compile(r"(?:/dev|/proc/(?P<process>\d+)(?:/task/\d+)?)/fd/(?P<number>\d+)")
_MOST_LINKS = 40

_Identity = tuple[int, int, int]
_protected: ContextVar[set[_Identity] | None] = ContextVar("protected inputs", default=None)


@contextmanager
def writing(
    path: PathLike, *, inputs: Iterable[PathLike | None] = (), keep_part: Callable[[], bool] = lambda: False
) -> Iterator[BinaryIO]:
    """A binary file for an output that passes `check_output`.

    An ordinary file is replaced only when the block ends without an error. A pipe, a device or
    `/dev/stdout` gets the bytes as they come, and may not be seekable.

    Args:
        keep_part: is asked after Ctrl-C whether the block has left a valid file. That is then kept,
            unless it would replace an earlier one.
    """
    check_output(path, inputs=inputs)
    if not is_stream(path):
        interrupt = None
        with replacing(path) as file:
            try:
                yield file
            except (KeyboardInterrupt, GeneratorExit) as error:
                if not keep_part() or (Path(path).exists() and Path(path).stat().st_size):
                    raise
                interrupt = error
        if interrupt:
            raise interrupt
        return
    # Opening /dev/stdout anew would empty a file that the shell has opened for appending.
    number = descriptor_of(path)
    with io.BufferedWriter(NamedFile(path if number is None else os.dup(number), "w", path)) as file:
        yield file


def check_output(path: PathLike, *, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse an output that would destroy something, or that plainly cannot be written.

    It may not be one of `inputs`, nor a protected file, under whatever name or link. `inputs` is
    gone through only if the output exists, so it may be a generator over a large collection.
    """
    if Path(path).is_dir():
        raise OSError(errno.EISDIR, "it is a folder, and a file's name is needed", os.fspath(path))
    if (identity := _identity(path)) is None:
        if not Path(os.path.realpath(path)).parent.is_dir():
            raise OSError(errno.ENOENT, f"there is no folder {Path(path).parent}", os.fspath(path))
        return
    if not Path(path).is_file():
        return
    if identity in (_protected.get() or ()) or identity in map(_identity, inputs):
        raise InputError(f"the output would replace {path}, which is an input: choose another name")
    if descriptor_of(path) is not None:
        return
    if _is_media(Path(path)) and not is_ours(path):
        raise InputError(
            f"the output would replace {path}, a picture or video that slempose did not draw: "
            "choose another name, or delete it first"
        )
    if not os.access(path, os.W_OK):  # Renaming over it would succeed.
        raise OSError(errno.EACCES, "the file is read-only", os.fspath(path))


@contextmanager
def protecting(inputs: Iterable[PathLike | None] = ()) -> Iterator[None]:
    """In this block and thread, no output replaces one of `inputs`, or a file that `protect` is given."""
    outer = _protected.get()
    _protected.set(set() if outer is None else outer)
    try:
        protect(inputs)
        yield
    finally:
        _protected.set(outer)


def protect(inputs: Iterable[PathLike | None]) -> None:
    """Add to what the enclosing `protecting` block guards. The readers of labels and tables call this."""
    if (protected := _protected.get()) is not None:
        protected.update(filter(None, map(_identity, inputs)))


def is_ours(path: PathLike) -> bool:
    """Whether a picture or video bears `MARK`."""
    try:
        with Path(path).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            ends = (0, max(len(data) - _METADATA_BYTES, 0))
            return any(data.find(MARK.encode(), start, start + _METADATA_BYTES) >= 0 for start in set(ends))
    except (OSError, ValueError):  # An empty file cannot be mapped.
        return False


def is_stream(path: PathLike) -> bool:
    """A pipe, a device or an open descriptor, which is written in place and has nothing beside it."""
    given = Path(path)
    return descriptor_of(path) is not None or (given.exists() and not given.is_file() and not given.is_dir())


def descriptor_of(path: PathLike) -> int | None:
    """The open descriptor that a path stands for: 1 for `/dev/stdout`."""
    link = Path(path)
    for _ in range(_MOST_LINKS):
        found = _DESCRIPTOR.fullmatch(f"{os.path.realpath(link.parent)}/{link.name}")
        if found and found["process"] in (None, str(os.getpid())):
            return int(found["number"])
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    return None


def _identity(path: PathLike | None) -> _Identity | None:
    """The same for all names of a file. The time tells it from a later file that got its number."""
    try:
        status = None if path is None else Path(path).stat()
    except (OSError, ValueError):
        return None
    return status and (status.st_dev, status.st_ino, status.st_mtime_ns)


def _is_media(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(16)
    is_named_so = any(name.suffix.lower() in MEDIA_SUFFIXES for name in (path, path.resolve()))
    return bool(start) and (is_named_so or _MEDIA.match(start) is not None)
