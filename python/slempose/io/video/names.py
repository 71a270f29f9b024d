"""What a name stands for: a video file, a folder of frames, a camera or a stream."""

import os
import re
from pathlib import Path, PurePath

from slempose.errors import InputError
from slempose.io.atomic import PathLike
from slempose.io.images import find_images
from slempose.io.kinds import VIDEO_SUFFIXES

# `Path` makes one slash of a URL's two. It is still a URL, and may still hold a password.
_URL = re.compile(r"\s*([a-z][a-z0-9+]+)://?(.*)", re.IGNORECASE | re.DOTALL)
_SECRET_IN_PATH = re.compile(r"(pass\w*|pwd?|token|key|secret|auth)=.*", re.IGNORECASE | re.DOTALL)


def is_video(source: object) -> bool:
    """Whether this is a path object that is named like a video file."""
    return isinstance(source, PurePath) and source.suffix.lower() in VIDEO_SUFFIXES


def url_of(source: object) -> str | None:
    """The URL that `source` spells, if it is no file's name."""
    found = isinstance(source, str | os.PathLike) and _URL.fullmatch(os.fspath(source))
    return f"{found[1].lower()}://{found[2]}" if found and not os.path.lexists(found[0]) else None


def is_live(source: object) -> bool:
    """Whether this is a camera's number or a URL."""
    return isinstance(source, int) or url_of(source) is not None


def public_name(source: PathLike | int) -> str:
    """What results and messages call a source. A URL loses its login and its query, where passwords go."""
    if isinstance(source, int):
        return f"camera {source}"
    if (url := url_of(source)) is None:
        return os.fspath(source)
    scheme, rest = url.split("://", 1)
    # Passwords are often not escaped, so an @ may end a login that holds a ?, or lie in a query.
    login, _, place = rest.rpartition("@")
    if "=" in login and re.search("[/?]", login):
        return f"{scheme}://..."
    return f"{scheme}://" + _SECRET_IN_PATH.sub(r"\1=...", re.split("[?#]", place)[0])


def frame_files(folder: PathLike) -> list[Path]:
    """A folder's images, with "frame2" before "frame10"."""

    def natural(path: Path) -> list[str | int]:
        return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", str(path)))]

    if not (paths := sorted(find_images(folder), key=natural)):
        raise InputError(f"{folder} holds no images")
    return paths
