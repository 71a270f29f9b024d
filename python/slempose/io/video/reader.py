"""Numbered, timed, upright frames from any source. They are decoded in order, never by seeking."""

import functools
import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from slempose.errors import FormatError, InputError, warn_skipped
from slempose.io.atomic import PathLike
from slempose.io.images import ImageLike, Rgb, read_image
from slempose.io.video.live import NewestFrames
from slempose.io.video.names import frame_files, is_live, public_name

if TYPE_CHECKING:
    from slempose.io.video.decoding import VideoDecoder

DEFAULT_FPS = 25.0

Position = int | timedelta
"""A frame's number, or a time as a player shows it."""

_Pending = tuple[int, float, Callable[[], Rgb]]
"""A frame's number and time stamp, and what makes its pixels if they are wanted."""


@dataclass(frozen=True, eq=False)
class Frame:
    number: int
    """The position in the source, from 0."""
    time: float
    """Seconds from the first frame."""
    image: Rgb


class Video:
    """A video file, a camera's number, a URL, a folder of frames, or an iterable of images.

    Frames keep their own time stamps, unless `fps` gives the rate at which they were taken.
    """

    def __init__(self, source: PathLike | int | Iterable[ImageLike], *, fps: float | None = None) -> None:
        if fps is not None and not 0 < fps < math.inf:
            raise InputError(f"fps must be a positive number, not {fps}")
        self.name: str | None = None
        """Safe to show: it holds no password."""
        self.path: Path | None = None
        """Of a file or a folder, which can be read again. A camera, a stream or a pipe has none."""
        self.fps = fps or DEFAULT_FPS
        self.frame_count: int | None = None
        """As announced, which may be wrong."""
        self.faults: list[Warning] = []
        """The warnings that its file has given, such as of being truncated."""
        self._stopped = False
        self._retimed = fps is not None
        self._images: Iterable[ImageLike] | None = None
        self._only_decoder: VideoDecoder | None = None
        self._newest: NewestFrames[_Pending] | None = None
        if not isinstance(source, str | os.PathLike | int):
            self._take_images(source)
        elif not isinstance(source, int) and not is_live(source) and Path(source).is_dir():
            self.name, self.path = os.fspath(source), Path(source)
            self._take_images(frame_files(source))
        else:
            self._open(source)

    @property
    def is_passing(self) -> bool:
        """Whether it is a camera, a stream or a pipe, whose frames cannot be had again."""
        return self._only_decoder is not None

    @property
    def dropped(self) -> int:
        """The frames of a camera or a stream that were passed over because the reader was busy."""
        return self._newest.dropped if self._newest else 0

    def frames(self, *, start: Position = 0, stop: Position | None = None, step: int = 1) -> Iterator[Frame]:
        """Every `step`th frame from `start` on, and before `stop`."""
        check_range(start, stop, step)
        return self._made(self._chosen(start, stop, step))

    def numbers(self, *, start: Position = 0, stop: Position | None = None, step: int = 1) -> Iterator[int]:
        """Those of `frames`, without making their pixels. A file must still be decoded."""
        return (number for number, _, _ in self._chosen(start, stop, step))

    def stop(self) -> None:
        """End the frames as though the source had ended. A signal's handler may call this."""
        self._stopped = True
        if self._newest:
            self._newest.stop()

    def _warn(self, fault: Warning) -> None:
        self.faults.append(fault)
        warnings.warn(fault, stacklevel=2)

    def _take_images(self, images: Iterable[ImageLike]) -> None:
        if not isinstance(images, Iterable):
            raise InputError(f"a video is a path or a sequence of frames, not {type(images).__name__}")
        if isinstance(images, np.ndarray) and images.ndim < 4 and images.shape[-1] <= 4:
            raise InputError(f"an array of shape {images.shape} is one image, not a sequence of frames")
        self._images = images
        self.frame_count = len(images) if isinstance(images, Sized) else None

    def _open(self, source: PathLike | int) -> None:
        from slempose.io.video.decoding import VideoDecoder

        self.name = public_name(source)
        decoder = VideoDecoder(source, DEFAULT_FPS, self._warn)
        self.frame_count = decoder.frame_count
        self.fps = self.fps if self._retimed else decoder.fps
        if not isinstance(source, int) and not is_live(source) and Path(source).is_file():
            self.path = Path(source)
            decoder.close()
        else:
            self._only_decoder = decoder

    def _pending(self) -> Iterable[_Pending]:
        if self._images is not None:
            reads = (functools.partial(_own_pixels, image) for image in self._images)
            return ((number, number / self.fps, read) for number, read in enumerate(reads))
        from slempose.io.video.decoding import VideoDecoder

        decoder = self._only_decoder or VideoDecoder(str(self.name), DEFAULT_FPS, self._warn)
        if not decoder.runs_in_real_time:
            return decoder.frames()
        self._newest = NewestFrames(decoder.frames(), lambda each: decoder.opened_at + each[1], decoder.name)
        return self._newest

    def _chosen(self, start: Position, stop: Position | None, step: int) -> Iterator[_Pending]:
        due = None
        for number, stamp, pixels in self._pending():
            if self._stopped or (stop is not None and _has_reached(stop, number, stamp)):
                return
            if _has_reached(start if due is None else due, number, stamp):
                due = number + step
                yield number, stamp, pixels
            if isinstance(stop, int) and (due or 0) >= stop:  # A caller's iterator keeps its next frame.
                return

    def _made(self, chosen: Iterable[_Pending]) -> Iterator[Frame]:
        for number, stamp, pixels in chosen:
            try:
                yield Frame(number, number / self.fps if self._retimed else stamp, pixels())
            except FormatError as error:
                warn_skipped(FormatError(f"frame {number}: {error}"))


def check_range(start: Position, stop: Position | None, step: int) -> None:
    def amount(position: Position) -> float:
        if isinstance(position, timedelta):
            return position.total_seconds()
        return position if hasattr(position, "__index__") else math.nan

    comparable = isinstance(start, timedelta) == isinstance(stop, timedelta)
    in_order = stop is None or amount(stop) > (amount(start) if comparable else 0)
    if not (amount(start) >= 0 and in_order and hasattr(step, "__index__") and step >= 1):
        raise InputError(
            "frames need 0 <= start < stop, as whole numbers or timedeltas, and a whole step >= 1; "
            f"not {start}, {stop}, {step}"
        )


def _has_reached(position: Position, number: int, stamp: float) -> bool:
    return (
        round(stamp, 6) >= position.total_seconds() if isinstance(position, timedelta) else number >= position
    )


def _own_pixels(image: ImageLike) -> Rgb:
    pixels = read_image(image)
    # Frames are held for a while, and a camera loop may reuse its buffer.
    return pixels.copy() if pixels is image else pixels
