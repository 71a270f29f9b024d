"""Writing video. The file takes its place only when it is whole."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from slempose.io.atomic import PathLike
from slempose.io.images import Rgb
from slempose.io.outputs import writing

if TYPE_CHECKING:
    from slempose.io.video.encoding import VideoEncoder


class VideoWriter:
    """Writes RGB frames. An error or Ctrl-C leaves an earlier file; without one, Ctrl-C leaves a valid part.

    `sound_from` is a video file on whose clock the frames' times are; its sound goes with them.
    """

    def __init__(
        self, path: PathLike, fps: float, *, codec: str | None = None, sound_from: PathLike | None = None
    ) -> None:
        from slempose.io.video.encoding import Encoding

        self._path, self._fps, self._sound_from = Path(path), fps, sound_from
        self._encoding = Encoding.choose(self._path, codec)
        self._encoder: VideoEncoder | None = None
        self._count = 0
        self._is_finished = False
        self._opened = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: Any) -> None:
        if self._encoder and not isinstance(raised[1], Exception):
            self._opened.callback(self._finish, self._encoder)
        self._opened.__exit__(*raised)

    def write(self, image: Rgb, time: float | None = None) -> None:
        """By default the frames are evenly spaced. All are fitted into the first one's size."""
        from slempose.io.video.encoding import VideoEncoder

        if self._encoder is None:
            file = self._opened.enter_context(writing(self._path, keep_part=lambda: self._is_finished))
            encoder = VideoEncoder(
                self._path, file, self._encoding, image.shape[1::-1], self._fps, self._sound_from
            )
            self._opened.callback(encoder.close)
            self._encoder = encoder
        self._encoder.write(image, self._count / self._fps if time is None else time)
        self._count += 1

    def _finish(self, encoder: "VideoEncoder") -> None:
        encoder.finish()
        self._is_finished = True
