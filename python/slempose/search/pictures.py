"""Reading the pictures that entries came from."""

from collections.abc import Collection, Iterator
from pathlib import Path

from slempose.errors import InputError
from slempose.io.images import Rgb, read_image
from slempose.io.video import Video, is_video
from slempose.search.records import Hit


def pictures_of(path: Path, frames: Collection[int | None]) -> Iterator[tuple[int | None, Rgb]]:
    """These frames or pages of a file, in order, decoding it once. None stands for a still picture."""
    numbers = {frame for frame in frames if frame is not None}
    if numbers and is_video(path):
        decoded = Video(path).frames(start=min(numbers), stop=max(numbers) + 1)
        yield from ((frame.number, frame.image) for frame in decoded if frame.number in numbers)
    else:
        for page in sorted(numbers) or (None,):
            yield page, read_image(path, page=page)


def picture_of(hit: Hit) -> Rgb:
    """An entry's whole picture, page or frame."""
    if hit.path is None:
        raise InputError(f"the entry {hit.id!r} did not come from a file")
    for _, picture in pictures_of(hit.path, [hit.frame]):
        return picture
    raise InputError(f"{hit.path} no longer has a frame {hit.frame}")
