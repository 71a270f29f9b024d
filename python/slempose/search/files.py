"""Finding the files to index, telling which have changed, and describing them."""

import errno
import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError
from slempose.io.images import IMAGE_SUFFIXES, ImageLike, count_pages, read_image, walk_files
from slempose.io.video import VIDEO_SUFFIXES, Frame, Video, is_video
from slempose.runtime import map_parallel
from slempose.search.describer import Describer
from slempose.search.records import Entry, Source


@dataclass(frozen=True, eq=False)
class Job:
    """A picture or video to describe, and then what came of it."""

    source: Source
    image: ImageLike | None
    known: bool = False
    vectors: NDArray[np.float32] | None = None
    entries: tuple[Entry, ...] = ()
    error: Exception | None = None


def walk(folder: Path, videos: bool, on_error: Callable[[OSError], None] = lambda _: None) -> Iterator[Path]:
    return walk_files(folder, IMAGE_SUFFIXES | VIDEO_SUFFIXES if videos else IMAGE_SUFFIXES, on_error)


def is_missing(path: Path) -> bool:
    """Only a plain "no such file" counts, not a disk's error or a refused permission."""
    try:
        path.lstat()
    except OSError as error:
        return error.errno in (errno.ENOENT, errno.ENOTDIR)
    return False


def emptied_folder(path: Path) -> Path | None:
    """The nearest folder at or above `path` that exists, if it is empty."""
    nearest = next(folder for folder in (path, *path.parents) if folder.is_dir())
    return None if any(nearest.iterdir()) else nearest


def digest_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()[:16]


@dataclass(frozen=True)
class Describing:
    """The function that threads or a cluster's workers apply to each job."""

    describer: Describer
    step: int = 1
    frames_in_parallel: bool = False

    def __call__(self, job: Job) -> Job:
        try:
            source = job.source
            if isinstance(job.image, Path) and source.digest is None:
                source = source._replace(digest=digest_of(job.image))
            vectors, entries = [np.empty((0, self.describer.dimensions), np.float32)], []
            for number, time, (rows, boxes) in self._pictures(job.image):
                vectors.append(rows)
                entries += [_entry(source, number, time, i, boxes) for i in range(len(rows))]
        except (OSError, InputError) as error:
            return replace(job, error=error)
        return Job(source, None, job.known, np.concatenate(vectors), tuple(entries))

    def _pictures(self, image: Any) -> Iterable[tuple[int | None, float | None, Any]]:
        if not is_video(image):
            count = count_pages(image) if isinstance(image, Path) else 1
            pages = range(count) if count > 1 else [None]
            return [(page, None, self.describer._entries(read_image(image, page=page))) for page in pages]

        def describe(frame: Frame) -> tuple[int, float, Any]:
            return frame.number, frame.time, self.describer._entries(frame.image)

        frames = Video(image).frames(step=self.step)
        return map_parallel(describe, frames) if self.frames_in_parallel else map(describe, frames)


def _entry(source: Source, frame: int | None, time: float | None, position: int, boxes: Any) -> Entry:
    suffix = ("" if frame is None else f"@{frame}") + ("" if boxes is None else f"#{position}")
    box = None if boxes is None else tuple(boxes[position].tolist())
    return Entry(source.entry_id(suffix), source.id, frame, time, box)
