"""Encoding with PyAV: frames at their own times, and the sound that goes with them."""

import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import av
import cv2
from av.container import OutputContainer
from av.video.reformatter import ColorRange

from slempose.errors import InputError, SlemposeWarning
from slempose.io.atomic import PathLike
from slempose.io.images import Rgb
from slempose.io.outputs import MARK, is_stream
from slempose.io.video.decoding import open_file
from slempose.runtime import get_num_threads

_TICK = Fraction(1, 60_000)  # All usual rates are whole numbers of these.
_SAMPLE_RATE = 48_000
_BT709, _BT601 = 1, 6
_FOURCCS = {
    **dict.fromkeys(("h264", "avc1", "x264"), "libx264"),
    **dict.fromkeys(("mp4v", "xvid", "divx", "fmp4"), "mpeg4"),
    **{"vp80": "libvpx", "vp90": "libvpx-vp9", "vp09": "libvpx-vp9", "mjpg": "mjpeg"},
}
_FIXED_QUANTISER = {"qmin": "3", "qmax": "3"}
_OPTIONS = {
    # A slower preset would cost more than tracking. With B-frames, uneven frames misstate an MP4's duration.
    "libx264": {"preset": "ultrafast", "crf": "23", "x264-params": "bframes=0:cabac=1:deblock=0,0"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "crf": "30", "b": "0"},
    "libvpx": {"deadline": "realtime", "crf": "10", "b": "20M"},
    "mpeg4": _FIXED_QUANTISER,
    "mjpeg": _FIXED_QUANTISER,
}


@dataclass(frozen=True)
class Encoding:
    """FFmpeg's names for a kind of file, and for the codecs in it."""

    container: str
    picture: str
    sound: str

    @staticmethod
    def choose(path: Path, codec: str | None) -> "Encoding":
        """By the name's ending. A pipe or a device has none, and gets MP4."""
        usual = _BY_ENDING.get(path.suffix.lower() or ".mp4")
        if usual is None:
            raise InputError(f"cannot write {path}: a video's name ends in one of {', '.join(_BY_ENDING)}")
        name = _FOURCCS.get(codec.lower(), codec.lower()) if codec else usual.picture
        with suppress(ValueError), av.open(os.devnull, "w", format=usual.container) as trial:
            if isinstance(trial.add_stream(name), av.VideoStream):
                return replace(usual, picture=name)
        raise InputError(f"cannot write {path} with the codec {name!r}; its usual one is {usual.picture}")


_BY_ENDING = {
    ".mp4": Encoding("mp4", "libx264", "aac"),
    ".mov": Encoding("mov", "libx264", "aac"),
    ".mkv": Encoding("matroska", "libx264", "aac"),
    ".avi": Encoding("avi", "libx264", "libmp3lame"),
    ".webm": Encoding("webm", "libvpx-vp9", "libopus"),
}


class VideoEncoder:
    """Writes into `file`, which `writing` has opened for `path`. The first frame is put at time 0."""

    def __init__(
        self,
        path: Path,
        file: BinaryIO,
        encoding: Encoding,
        size: tuple[int, ...],
        fps: float,
        sound_from: PathLike | None,
    ) -> None:
        self._path, self._encoding = path, encoding
        # With its index in front, or else in fragments, a browser plays an MP4 while it loads.
        if is_stream(path):
            url, layout = f"pipe:{file.fileno()}", "frag_keyframe+empty_moov"
        else:
            url, layout = f"file:{Path(file.name).absolute()}", "faststart"
        options = {"movflags": layout} if encoding.container in ("mp4", "mov") else {}
        self._output = av.open(url, "w", format=encoding.container, container_options=options)
        self._output.metadata["comment"] = MARK
        rate = Fraction(fps).limit_denominator(1001) or Fraction(1, 1001)
        # AVI has no time stamps, only a frame or a gap at each tick.
        self._tick = 1 / rate if encoding.container == "avi" else _TICK
        self._stream = self._add_picture(size, rate)
        self._sound = _Sound(sound_from, self._output, encoding.sound) if sound_from else None
        self._start: float | None = None
        self._last = -1
        self._shortest = max(1, round(1 / rate / self._tick))

    def write(self, image: Rgb, time: float) -> None:
        self._start = time if self._start is None else self._start
        ticks = max(round((time - self._start) / self._tick), self._last + 1)
        self._shortest = min(self._shortest, ticks - self._last) if ticks else self._shortest
        self._last = ticks
        context = self._stream.codec_context
        # OpenCV converts several times as fast as FFmpeg, to BT.601's colours.
        planes = cv2.cvtColor(_fitted(image, context.width, context.height), cv2.COLOR_RGB2YUV_I420)
        frame = av.VideoFrame.from_numpy_buffer(planes, format="yuv420p")
        if context.color_range == ColorRange.JPEG:
            frame = frame.reformat(src_color_range=ColorRange.MPEG, dst_color_range=ColorRange.JPEG)
        frame.pts, frame.time_base = ticks, self._tick
        with self._naming_output():
            self._encode(frame)

    def finish(self) -> None:
        with self._naming_output():
            self._encode(None)
            if self._sound:
                self._sound.finish()
            self._output.close()

    def close(self) -> None:
        if self._sound:
            self._sound.close()
        with suppress(av.FFmpegError):  # Unless it is finished, the file is being given up.
            self._output.close()

    def _add_picture(self, size: tuple[int, ...], rate: Fraction) -> av.VideoStream:
        name = self._encoding.picture
        stream = self._output.add_stream(name, rate, options=dict(_OPTIONS.get(name, {})))
        context = stream.codec_context
        context.width, context.height = (side + side % 2 for side in size)
        stream.time_base = context.time_base = self._tick
        context.thread_count, context.thread_type = get_num_threads(), "AUTO"
        context.pix_fmt = "yuv420p"
        context.color_range = ColorRange.JPEG if name == "mjpeg" else ColorRange.MPEG
        context.colorspace, context.color_primaries, context.color_trc = _BT601, _BT709, _BT709
        return stream

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._shortest  # Only the last frame's counts.
            self._output.mux(packet)
        if self._sound and self._start is not None:
            self._sound.copy(self._start, self._start + float((self._last + self._shortest) * self._tick))

    @contextmanager
    def _naming_output(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            if isinstance(error, OSError):
                raise OSError(error.errno, error.strerror, str(self._path)) from error
            raise InputError(
                f"cannot write {self._path}: {self._encoding.picture} refuses its frames"
            ) from error


class _Sound:
    """A video file's sound, encoded anew, since it is cut anywhere and may go into another kind of file."""

    def __init__(self, source: PathLike, output: OutputContainer, codec: str) -> None:
        self._name, self._output = source, output
        self._input = open_file(source)
        self._frames: Iterator[av.AudioFrame] = iter(())
        self._stream = None
        self._reached = -math.inf
        if self._input.streams.audio:
            picture = self._input.streams.video[0]
            self._first_frame = float((picture.start_time or 0) * picture.time_base)
            self._stream = output.add_stream(codec, _SAMPLE_RATE, layout="stereo")
            self._frames = self._input.decode(audio=0)

    def copy(self, start: float, until: float) -> None:
        """Go on up to `until`, in seconds from the source's first frame. `start` becomes 0."""
        while self._stream and self._reached < until:
            try:
                if (frame := next(self._frames, None)) is None:
                    return
                begins = max(self._reached, 0) if frame.time is None else frame.time - self._first_frame
                if begins < self._reached - 0.5 / frame.sample_rate:  # Stamps are rounded, or start again.
                    begins = self._reached
                self._reached = begins + frame.samples / frame.sample_rate
                frame.time_base = Fraction(1, frame.sample_rate)
                frame.pts = round((begins - start) * frame.sample_rate)
                packets = self._stream.encode(frame) if frame.pts >= 0 else []
            except (av.FFmpegError, ValueError):
                message = f"the sound of {self._name} cannot be read past {max(self._reached, 0):.2f} seconds"
                warnings.warn(message, SlemposeWarning, stacklevel=2)
                self._reached = math.inf
            else:
                self._output.mux(packets)

    def finish(self) -> None:
        if self._stream:
            self._output.mux(self._stream.encode(None))

    def close(self) -> None:
        self._input.close()


def _fitted(image: Rgb, width: int, height: int) -> Rgb:
    """An odd row or column is repeated. A picture of another size keeps its shape, between black bars."""
    spare_rows, spare_columns = height - image.shape[0], width - image.shape[1]
    if spare_rows == spare_columns == 0:
        return image
    if {spare_rows, spare_columns} <= {0, 1}:
        return cv2.copyMakeBorder(image, 0, spare_rows, 0, spare_columns, cv2.BORDER_REPLICATE)
    scale = min(height / image.shape[0], width / image.shape[1])
    rows, columns = (max(1, round(scale * side)) for side in image.shape[:2])
    top, left = (height - rows) // 2, (width - columns) // 2
    scaled = cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA)
    return cv2.copyMakeBorder(
        scaled, top, height - rows - top, left, width - columns - left, cv2.BORDER_CONSTANT
    )
