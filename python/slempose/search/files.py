"""What an index knows of a file, and whether that still holds."""

import errno
import hashlib
import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from slempose.errors import InputError
from slempose.io.images import picture_info
from slempose.io.video import is_video

FileState = Literal["present", "missing", "changed"]

# Reading a longer file for each hit would take longer than the search.
_MOST_BYTES_COMPARED = 64 << 20


@dataclass(frozen=True, kw_only=True, slots=True)
class IndexedFile:
    """A picture or video as it was when it was last indexed."""

    path: Path
    size: int
    """In bytes."""
    modified: int
    """In nanoseconds since 1970."""
    digest: bytes
    date: datetime
    """The EXIF date, or else the file's, in local time."""
    width: int | None = None
    """Of the upright picture; None for a video."""
    height: int | None = None

    def state(self, *, by_content: bool = False) -> FileState:
        """A file of the same size and time counts as present, unless its bytes are to be compared."""
        try:
            status = self.path.stat()
            if status.st_size != self.size:
                return "changed"
            if not by_content and status.st_mtime_ns == self.modified:
                return "present"
            comparable = by_content or self.size <= _MOST_BYTES_COMPARED
            return "present" if comparable and digest_of(self.path) == self.digest else "changed"
        except OSError:
            return "missing"


def digest_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()[:16]


def is_missing(path: Path) -> bool:
    """Only a plain "no such file" counts, not a disk's error or a refused permission."""
    try:
        path.lstat()
    except OSError as error:
        return error.errno in (errno.ENOENT, errno.ENOTDIR)
    return False


def real_place(path: Path) -> Path:
    """Through linked folders; a linked file keeps its own name, as it does when its folder is walked."""
    return Path(os.path.realpath(path.parent), path.name)


def read_details(path: Path, modified: int) -> tuple[str, int | None, int | None]:
    """The date, as text that sorts, and the width and height. Only the header is read."""
    try:
        info = picture_info(path) if path.is_file() and not is_video(path) else None
    except (OSError, InputError):
        info = None
    date = (info and info.taken) or datetime.fromtimestamp(modified // 10**9)
    return date.isoformat(" ", "seconds"), info and info.width, info and info.height
