"""The pixels behind examples, whether their files are pictures or videos."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from slempose.errors import FormatError
from slempose.io.images import Rgb, read_image
from slempose.io.video import Video, is_video
from slempose.pose.examples import Example, Scene
from slempose.runtime import map_parallel

Result = TypeVar("Result")


class Picture(NamedTuple):
    rows: list[int]
    """The positions of the examples that it shows."""
    read: Callable[[], Rgb]
    """Decodes a still picture only when called, so that any thread can do that."""


def pictures_of(examples: Sequence[Example | Scene]) -> Iterator[Picture]:
    """Each picture or frame once."""
    files: dict[Path, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, example in enumerate(examples):
        files[example.image][example.frame or 0 if is_video(example.image) else 0].append(row)
    for path, frames in files.items():
        if not is_video(path):
            yield Picture(frames[0], functools.partial(read_image, path))
            continue
        for frame in Video(path).frames(start=min(frames), stop=max(frames) + 1):
            if frame.number in frames:
                yield Picture(frames.pop(frame.number), functools.partial(read_image, frame.image))
        if frames:
            raise FormatError(f"{path} has labels for frame {min(frames)}, but no such frame")


def map_examples(
    function: Callable[[int, Rgb], Result], examples: Sequence[Example | Scene]
) -> Iterator[tuple[int, Result]]:
    """Each example's position and `function(position, picture)`, on all threads, picture by picture."""

    def apply(picture: Picture) -> list[tuple[int, Result]]:
        image = picture.read()
        return [(row, function(row, image)) for row in picture.rows]

    for results in map_parallel(apply, pictures_of(examples)):
        yield from results
