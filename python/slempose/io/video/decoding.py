"""Decoding with PyAV, to the picture that a player shows: upright, with square pixels, and not interlaced."""

import functools
import itertools
import ssl
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from slempose.errors import FormatError, InputError, SkippedWarning, SlemposeWarning
from slempose.io.atomic import PathLike
from slempose.io.images import Rgb
from slempose.io.pixels import MAX_PIXELS
from slempose.io.video import live
from slempose.io.video.names import is_live, public_name, url_of
from slempose.runtime import get_num_threads

_SCHEMES = ("http", "https", "rtmp", "rtmps", "rtp", "rtsp", "rtsps", "srt", "tcp", "udp")
# These state their length. FFmpeg guesses that of the others from what is there.
_STATED_LENGTH = ("avi", "matroska", "mov")
_LEAST_SHORTFALL = 0.1  # seconds
# Old files have tags that are not UTF-8. From PyAV 19 on, that is no error, and the option is gone.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}

Timed = tuple[float, av.VideoFrame]


def open_file(path: PathLike) -> InputContainer:
    try:
        # With a protocol, so that FFmpeg never takes a name for a URL.
        return av.open(f"file:{Path(path).absolute()}", **_ANY_TAGS)
    except av.FFmpegError as error:
        if isinstance(error, FileNotFoundError | PermissionError):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise FormatError(f"{path} is not a video, or is too damaged to open") from error


def _open_live(source: PathLike | int) -> InputContainer:
    name, url = public_name(source), url_of(source)
    kind, options = None, {"analyzeduration": "500000"}
    if url is None and sys.platform == "darwin":
        kind, url, options = "avfoundation", f"{source}:none", {"framerate": "30"}
    elif url is None:
        kind, url = "v4l2", f"/dev/video{source}"
    elif not url.startswith(tuple(f"{scheme}:" for scheme in _SCHEMES)):
        raise InputError(f"cannot open {name}: a stream's URL starts with one of {', '.join(_SCHEMES)}")
    else:
        authorities = ssl.get_default_verify_paths().cafile
        options |= {"tls_verify": "1", "rtsp_flags": "prefer_tcp"} | (
            {"ca_file": authorities} if authorities else {}
        )
    # The second limit only ends a reader whose stall has been reported.
    limits = live.STALL_SECONDS, 2 * live.STALL_SECONDS
    try:
        with warnings.catch_warnings():
            # Every URL gets the options of all protocols, since one may lead to another.
            warnings.filterwarnings("ignore", "The demuxer did not use")
            return av.open(url, format=kind, container_options=options, timeout=limits, **_ANY_TAGS)
    except av.FFmpegError as error:
        cause = "it does not answer" if isinstance(error, av.ExitError) else error.strerror
    # Outside the handler, since PyAV's error holds the whole URL.
    raise InputError(f"cannot open {name}: {cause}")


class VideoDecoder:
    """One pass through a file, a camera or a stream."""

    def __init__(self, source: PathLike | int, default_fps: float, warn: Callable[[Warning], None]) -> None:
        self._warn = warn
        self.name = public_name(source)
        self.opened_at = time.monotonic()
        self._container = (
            _open_live(source) if isinstance(source, int) or is_live(source) else open_file(source)
        )
        self.runs_in_real_time = is_live(source) and not self._container.duration
        try:
            self._stream = self._main_stream()
            context = self._stream.codec_context
            self._first_size = context.width, context.height
            self._shown_width(*self._first_size)
        except FormatError:
            self.close()
            raise
        context.options = {"max_pixels": str(MAX_PIXELS)}
        context.thread_count = get_num_threads()
        # Threads that each take a frame answer some frames late.
        context.thread_type = "SLICE" if self.runs_in_real_time else "AUTO"
        self.fps = float(self._stream.average_rate or self._stream.guessed_rate or default_fps)
        seconds = (self._container.duration or 0) / av.time_base
        self.frame_count = min(filter(None, (self._stream.frames, round(seconds * self.fps))), default=None)
        self._converter = VideoReformatter()
        self._damaged = 0
        self._reached = 0.0
        self._read_error: str | None = None

    def close(self) -> None:
        self._container.close()

    def frames(self) -> Generator[tuple[int, float, Callable[[], Rgb]], None, None]:
        """Each frame's number and time, and a function that gives its pixels."""
        count, previous, longest = 0, 0.0, 1 / self.fps
        with self._container:
            for count, (stamp, frame) in enumerate(_progressive(self._timed()), start=1):
                if count == 1:
                    matrix = _display_matrix(frame)
                longest, previous = max(longest, stamp - previous), stamp
                width = self._shown_width(frame.width, frame.height)
                yield count - 1, stamp, functools.partial(self._shown, frame, width, matrix)
            self._report(count, longest)

    def _main_stream(self) -> av.VideoStream:
        for stream in self._container.streams.video:
            if stream.codec_context and not stream.disposition & av.stream.Disposition.attached_pic:
                return stream
        raise FormatError(f"{self.name} has no frame that can be decoded")

    def _packets(self) -> Iterator[av.Packet | None]:
        """The picture's, and then None, which empties the decoder."""
        try:
            for packet in self._container.demux():
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    self._reached = max(
                        self._reached, float((stamp + (packet.duration or 0)) * packet.time_base)
                    )
                if packet.stream_index == self._stream.index and packet.size:
                    yield packet
        except av.FFmpegError as error:
            self._read_error = error.strerror
        yield None

    def _decoded(self) -> Iterator[av.VideoFrame]:
        for packet in self._packets():
            try:
                yield from self._stream.codec_context.decode(packet)
            except av.FFmpegError:
                self._damaged += 1

    def _timed(self) -> Iterator[Timed]:
        first, seconds = None, -1 / self.fps
        for frame in self._decoded():
            first = frame.pts if first is None else first
            stamp = -1.0 if frame.pts is None else float((frame.pts - first) * self._stream.time_base)
            # Some containers have no time stamps, none on their last frames, or ones that start again.
            seconds = stamp if stamp > max(seconds, 0) else seconds + 1 / self.fps
            self._damaged += frame.is_corrupt
            yield round(seconds, 6), frame

    def _shown_width(self, width: int, height: int) -> int:
        # The container's word on the pixels' shape counts, but it speaks only of the first size.
        speaker = self._stream if (width, height) == self._first_size else self._stream.codec_context
        shown = round(width * (speaker.sample_aspect_ratio or 1))
        if max(shown, width) * height > MAX_PIXELS:
            raise FormatError(f"a frame of {self.name} has more than the limit of {MAX_PIXELS:,} pixels")
        return max(shown, 1)

    def _shown(self, frame: av.VideoFrame, width: int, matrix: np.ndarray) -> Rgb:
        image = self._converter.reformat(frame, width, frame.height, "rgb24").to_ndarray()
        if abs(matrix[0, 1]) > abs(matrix[0, 0]):
            image = cv2.transpose(image)
        for axis, direction in zip((1, 0), matrix.sum(axis=0), strict=True):
            image = cv2.flip(image, axis) if direction < 0 else image
        return np.ascontiguousarray(image)

    def _stated_seconds(self) -> float:
        kind = self._container.format.name.split(",")[0]
        if kind == "avi":  # FFmpeg shortens the duration of one that is cut, but not its count.
            return float(self._stream.frames * self._stream.time_base)
        return (self._container.duration or 0) / av.time_base if kind in _STATED_LENGTH else 0

    def _report(self, count: int, longest_frame: float) -> None:
        if count == 0:
            raise FormatError(f"{self.name} has no frame that can be decoded")
        if self.runs_in_real_time:  # It was joined between key frames, and may end by hanging up.
            return
        stated = self._stated_seconds()
        if self._read_error:
            message = f"{self.name} broke off after {count} frames: {self._read_error}"
            self._warn(SkippedWarning(message))
        elif stated - self._reached > max(2 * longest_frame, _LEAST_SHORTFALL):
            message = (
                f"{self.name} ends after {self._reached:.2f} of its {stated:.2f} seconds; it may be truncated"
            )
            self._warn(SlemposeWarning(message))
        elif self._damaged:
            message = f"{self.name} is damaged: {self._damaged} of its frames are spoilt or left out"
            self._warn(SlemposeWarning(message))


def _display_matrix(frame: av.VideoFrame) -> np.ndarray:
    """The turn or mirroring that a player applies, to points that are rows."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    return np.eye(2) if stored is None else np.frombuffer(bytes(stored), np.int32).reshape(3, 3)[:2, :2]


def _progressive(frames: Iterable[Timed]) -> Iterator[Timed]:
    def kind(timed: Timed) -> object:
        frame = timed[1]
        return frame.interlaced_frame and (frame.width, frame.height, frame.format.name)

    for interlaced, alike in itertools.groupby(frames, kind):
        yield from (_deinterlaced if interlaced else iter)(alike)


def _deinterlaced(frames: Iterator[Timed]) -> Iterator[Timed]:
    """One frame for each, at the time of its first field."""
    first = next(frames)
    graph = av.filter.Graph()
    layout = {"width": first[1].width, "height": first[1].height, "format": first[1].format}
    source = graph.add_buffer(**layout, time_base=Fraction(1))
    graph.link_nodes(source, graph.add("yadif"), graph.add("buffersink")).configure()
    stamps: deque[float] = deque()
    for stamp, frame in itertools.chain([first], frames, [(0.0, None)]):
        stamps.append(stamp)
        graph.push(frame)
        if len(stamps) > 1:  # The filter looks one frame ahead.
            yield stamps.popleft(), graph.pull()
