"""The one place where video enters and leaves. Frames are decoded in order, never by seeking."""

import errno
import itertools
import math
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Self

import cv2
import numpy as np

from slempose.errors import FormatError, InputError, SlemposeWarning, warn_skipped
from slempose.io.atomic import PathLike
from slempose.io.images import ImageLike, Rgb, find_images, read_image

VIDEO_SUFFIXES = frozenset(
    {
        ".3gp",
        ".avi",
        ".flv",
        ".m2ts",
        ".m4v",
        ".mkv",
        ".mov",
        ".mp4",
        ".mpeg",
        ".mpg",
        ".mts",
        ".ogv",
        ".webm",
        ".wmv",
    }
)
CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".webm": "VP90", ".avi": "MJPG", ".mkv": "FFV1"}
"""What OpenCV's wheels can write into each kind of file. They have no H.264 encoder."""
DEFAULT_FPS = 25.0

# FFmpeg would print a line for every damaged block; we give one warning instead.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


@dataclass(frozen=True, eq=False)
class Frame:
    number: int
    """The position in the source, from 0."""
    time: float
    """Seconds from the start."""
    image: Rgb


class Video:
    """A video file, a folder of frames in the natural order of their names, or an iterable of images.

    `fps` times the frames of the last two; a file's frames carry their own times.
    """

    def __init__(self, source: PathLike | Iterable[ImageLike], *, fps: float | None = None) -> None:
        if fps is not None and not 0 < fps < math.inf:
            raise InputError(f"fps must be a positive number, not {fps}")
        self.name: str | None = None
        self.fps = fps or DEFAULT_FPS
        self.frame_count: int | None = None
        """As announced; a file may hold fewer."""
        self._images: Iterable[ImageLike] | None = None
        if not isinstance(source, str | os.PathLike):
            if not isinstance(source, Iterable):
                raise InputError(f"a video is a path or a sequence of frames, not {type(source).__name__}")
            if isinstance(source, np.ndarray) and source.ndim < 4 and source.shape[-1] <= 4:
                raise InputError(f"an array of shape {source.shape} is one image, not a sequence of frames")
            self._images = source
            self.frame_count = len(source) if isinstance(source, Sized) else None
            return
        self.name = os.fspath(source)
        if Path(source).is_dir():
            self._images = paths = frame_files(source)
            self.frame_count = len(paths)
        elif fps is not None:
            raise InputError(f"{self.name} has time stamps of its own; fps is for a folder or a sequence")
        else:
            capture = _open(self.name)
            rate, count = capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT)
            capture.release()
            self.fps = rate if 0 < rate < math.inf else self.fps
            self.frame_count = int(count) if 0 < count < 1e9 else None

    def frames(self, *, start: int = 0, stop: int | None = None, step: int = 1) -> Iterator[Frame]:
        """The upright frames whose numbers are in `range(start, stop, step)`."""
        whole = all(hasattr(value, "__index__") for value in (start, stop or 0, step))
        if not whole or start < 0 or step < 1 or (stop is not None and stop <= start):
            raise InputError(
                f"frame numbers need 0 <= start < stop and step >= 1, all whole; not {start}, {stop}, {step}"
            )
        wanted = range(start, 1 << 62 if stop is None else stop, step)
        return self._decoded(wanted) if self._images is None else self._listed(self._images, wanted)

    def _listed(self, images: Iterable[ImageLike], wanted: range) -> Iterator[Frame]:
        for number, image in itertools.islice(enumerate(images), wanted.start, wanted.stop, wanted.step):
            try:
                pixels = read_image(image)
            except FormatError as error:
                warn_skipped(FormatError(f"frame {number}: {error}"))
                continue
            # Frames are held for a while, and a camera loop may reuse its buffer.
            yield Frame(number, number / self.fps, pixels.copy() if pixels is image else pixels)

    def _decoded(self, wanted: range) -> Iterator[Frame]:
        capture = _open(str(self.name))
        try:
            time = -1 / self.fps
            for number in range(wanted.stop):
                if not capture.grab():
                    self._check_length(number)
                    return
                stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                # Some containers have no time stamps, or none on their last frames.
                time = max(stamp, 0.0) if stamp > time or number == 0 else time + 1 / self.fps
                if number in wanted and (pixels := capture.retrieve()[1]) is not None:
                    yield Frame(number, round(time, 6), cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))
        finally:
            capture.release()

    def _check_length(self, decoded: int) -> None:
        if decoded == 0:
            raise FormatError(f"{self.name} has no frame that can be decoded")
        # Sound files too announce one frame more than they hold.
        if self.frame_count and decoded < self.frame_count - 1:
            warnings.warn(
                f"{self.name} ends after {decoded} of the {self.frame_count} frames that it announces; "
                "it may be truncated",
                SlemposeWarning,
                stacklevel=3,
            )


def is_video(source: object) -> bool:
    """Whether this is a path object that is named like a video file."""
    return isinstance(source, PurePath) and source.suffix.lower() in VIDEO_SUFFIXES


def frame_files(folder: PathLike) -> list[Path]:
    """A folder's images, with "frame2" before "frame10"."""

    def natural(path: Path) -> list[str | int]:
        return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", str(path)))]

    if not (paths := sorted(find_images(folder), key=natural)):
        raise InputError(f"{folder} holds no images")
    return paths


class VideoWriter:
    """Writes RGB frames. Ctrl-C leaves a valid file of those so far, and an error leaves the earlier file."""

    def __init__(self, path: PathLike, fps: float, *, codec: str | None = None) -> None:
        self._path, self._fps = Path(path), fps
        self._codec = codec or CODECS.get(self._path.suffix.lower(), "")
        self._writer: cv2.VideoWriter | None = None
        self._size = (0, 0)
        self._count = 0
        if len(self._codec) != 4 or not self._codec.isascii():
            raise self._unwritable()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, *__: object) -> None:
        if self._writer is None:
            return
        self._writer.release()
        try:
            if not isinstance(error, Exception):
                self._check_whole()
                self._temporary.replace(self._path)
        finally:
            self._temporary.unlink(missing_ok=True)

    def write(self, image: Rgb) -> None:
        # Most codecs would silently drop an odd row or column.
        rows, columns = image.shape[0] % 2, image.shape[1] % 2
        even = cv2.copyMakeBorder(image, 0, rows, 0, columns, cv2.BORDER_REPLICATE)
        if self._writer is None:
            self._size = even.shape[1], even.shape[0]
            self._writer = self._create()
        if even.shape[1::-1] != self._size:
            even = cv2.resize(even, self._size, interpolation=cv2.INTER_AREA)
        self._writer.write(cv2.cvtColor(even, cv2.COLOR_RGB2BGR))
        self._count += 1

    def _check_whole(self) -> None:
        """OpenCV reports no failure to write, so the frames are counted, without decoding them."""
        capture = cv2.VideoCapture(_file_name(self._temporary), cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])
        stored = sum(iter(capture.grab, False))
        capture.release()
        if stored < self._count:
            raise OSError(
                errno.EIO, "the video could not be written whole; the disk may be full", str(self._path)
            )

    @property
    def _temporary(self) -> Path:
        return self._path.with_name(f".{self._path.stem}.partial{self._path.suffix}")

    def _create(self) -> cv2.VideoWriter:
        try:
            self._temporary.touch()  # OpenCV does not say why it cannot open a file.
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from error
        fourcc = cv2.VideoWriter.fourcc(*self._codec)
        writer = cv2.VideoWriter(_file_name(self._temporary), cv2.CAP_FFMPEG, fourcc, self._fps, self._size)
        if not writer.isOpened():
            self._temporary.unlink(missing_ok=True)
            raise self._unwritable()
        return writer

    def _unwritable(self) -> InputError:
        choices = ", ".join(f"{codec} in {suffix}" for suffix, codec in CODECS.items())
        with_codec = f" with the codec {self._codec!r}" if self._codec else ""
        return InputError(f"cannot write {self._path}{with_codec}; these work: {choices}")


def _file_name(path: PathLike) -> str | bytes:
    """Absolute, so that FFmpeg never takes a name for a URL."""
    name = os.fsencode(Path(path).absolute())
    try:
        return name.decode()
    except UnicodeDecodeError:
        if cv2.getVersionMajor() < 5:  # It takes no bytes.
            raise InputError(f"{path}: OpenCV 4 cannot use a video whose name is not UTF-8") from None
        return name


def _open(path: str) -> cv2.VideoCapture:
    Path(path).open("rb").close()  # OpenCV does not say why it cannot open a file.
    capture = cv2.VideoCapture(_file_name(path), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise FormatError(f"{path} is not a video, or is too damaged to open")
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    return capture
