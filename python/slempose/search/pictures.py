"""Reading the pictures that entries came from."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image

from slempose.errors import InputError
from slempose.io.images import Rgb, picture_info, read_image
from slempose.io.video import Video, is_video
from slempose.search.records import Hit

# A subject's box may frame only its torso, so this many times its longer side is shown around it.
_SUBJECT_MARGIN = 1.3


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


def reduced_picture_of(hit: Hit, side: int) -> Rgb:
    """`picture_of`, or a smaller one with at least `side` pixels each way where that is quicker to decode."""
    if hit.path is not None and hit.frame is None:
        picture_info(hit.path)  # It applies the limit on pixels.
        with suppress(OSError), Image.open(hit.path, formats=["JPEG"]) as jpeg:
            jpeg.draft(None, (side, side))
            return read_image(jpeg)
    return picture_of(hit)


def around_subject(image: Rgb, box: Sequence[float] | None) -> Rgb:
    if box is None:
        return image
    x1, y1, x2, y2 = box
    margin = _SUBJECT_MARGIN * max(x2 - x1, y2 - y1)
    left, top, right, bottom = (
        max(0, round(v)) for v in (x1 - margin, y1 - margin, x2 + margin, y2 + margin)
    )
    part = image[top:bottom, left:right]
    return part if part.size else image
