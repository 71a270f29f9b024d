"""What a file holds that comparing its colours does not see, and that an exported copy often loses."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image

from slempose.errors import InputError
from slempose.io.images import picture_info


class Extras(NamedTuple):
    taken: datetime | None = None
    has_place: bool = False
    is_transparent: bool = False

    def cover(self, other: "Extras") -> bool:
        """Whether these include all of the other's."""
        return all(theirs == ours for ours, theirs in zip(self, other, strict=True) if theirs)


def read_extras(path: Path | None) -> Extras:
    if path is not None:
        with suppress(OSError, InputError):
            taken = picture_info(path).taken
            with Image.open(path) as picture:
                return Extras(taken, _has_place(picture), _is_transparent(picture))
    return Extras()


def _has_place(picture: Image.Image) -> bool:
    with suppress(Exception):  # Damaged metadata raises many unrelated types.
        return ExifTags.GPS.GPSLatitude in picture.getexif().get_ifd(ExifTags.IFD.GPSInfo)
    return False


def _is_transparent(picture: Image.Image) -> bool:
    """Screenshots often have an alpha channel that is opaque all over."""
    return picture.has_transparency_data and any(picture.convert("RGBA").getchannel("A").histogram()[:255])
