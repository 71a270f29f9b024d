"""The one place where pictures enter: files, arrays and PIL images all become upright 8-bit RGB."""

import functools
import importlib.util
import io
import os
import re
import struct
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageSequence, PngImagePlugin, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile

from slempose.errors import FormatError, InputError, SlemposeWarning, describe, warn_skipped
from slempose.io.arrays import as_array
from slempose.io.atomic import PathLike
from slempose.io.folders import walk_files
from slempose.io.kinds import IMAGE_FORMATS, IMAGE_SUFFIXES, RAW_SUFFIXES
from slempose.io.outputs import MARK, writing
from slempose.io.pixels import MAX_PIXELS, check_size, samples_of, to_rgb
from slempose.io.pixels import Rgb as Rgb

ImageLike = PathLike | np.ndarray | Image.Image

_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_BAD_METADATA = (SyntaxError, TypeError, ValueError, struct.error)
_PREVIEW_OR_MASK = 0b101
_RAW = "raw files of cameras are not read: export it as JPEG or TIFF"
_JPEG_QUALITY = 90
_USUAL_FRAME_MILLISECONDS = 100
_MAX_PNG_METADATA_BYTES = 32 << 20
_DIM = 64  # the most that 14 bits can reach in the upper byte of 16


class PictureInfo(NamedTuple):
    width: int
    """Of the first page, upright."""
    height: int
    pages: int
    taken: datetime | None
    """By the camera's clock, without a time zone."""


def read_image(image: ImageLike, *, bgr: bool = False, upright: bool = True, page: int | None = None) -> Rgb:
    """A contiguous RGB array of shape (height, width, 3). It may be the caller's own: never write to it.

    Grey, palette and CMYK pictures are converted, and alpha is composited over white. 16-bit
    samples are scaled to 8, by as many bits as they use; floats must lie in [0, 1].

    Args:
        bgr: the array's channels are in OpenCV's order. It has no effect on files and PIL images.
        upright: apply the EXIF orientation. The TIFF and HEIC decoders always do.
        page: which page of a TIFF file, from 0. By default the first, with a warning if there are more.
    """
    if isinstance(image, Image.Image):
        return _decode(image, upright)
    if not isinstance(image, str | os.PathLike):
        if not hasattr(image, "__array__"):
            raise InputError(f"an image is a path, an array or a PIL image, not {type(image).__name__}")
        return to_rgb(as_array(image), bgr=bgr)
    with _opened(image) as picture:
        pages = _pages(picture)
        if page is None and len(pages) > 1:
            message = f"{image} has {len(pages)} pages; only the first is used"
            warnings.warn(message, SlemposeWarning, stacklevel=2)
        if not 0 <= (page or 0) < len(pages):
            raise InputError(f"there is no page {page} among its {len(pages)}, which count from 0")
        picture.seek(pages[page or 0])
        return _decode(picture, upright)


def picture_info(path: PathLike) -> PictureInfo:
    """What a file says of itself, without decoding its pixels."""
    with _opened(path) as picture:
        pages = _pages(picture)
        picture.seek(pages[0])
        check_size(*picture.size)
        turn, taken = None, None
        with suppress(*_BAD_METADATA):
            exif = Image.Image.getexif(picture)  # The PNG reader's own method would decode the pixels.
            # The TIFF reader gives the upright size already.
            turn = None if isinstance(picture, TiffImageFile) else exif.get(ExifTags.Base.Orientation)
            text = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
            taken = datetime.strptime(str(text)[:19].replace("-", ":"), "%Y:%m:%d %H:%M:%S")
        width, height = picture.size[::-1] if turn in (5, 6, 7, 8) else picture.size
        return PictureInfo(width, height, len(pages), taken)


def animation_frames(path: PathLike) -> Iterator[tuple[float, Rgb]]:
    """Each frame of an animation, after the seconds that it is shown; nothing for a still picture."""
    with _opened(path) as picture:
        if picture.format in ("GIF", "WEBP", "PNG", "AVIF") and getattr(picture, "is_animated", False):
            for frame in ImageSequence.Iterator(picture):
                pixels = _decode(frame, upright=True)  # WebP knows the duration only afterwards.
                yield (frame.info.get("duration") or _USUAL_FRAME_MILLISECONDS) / 1000, pixels


def find_images(folder: PathLike, passed_over: Callable[[Path, str], None] = lambda *_: None) -> list[Path]:
    """Every image below `folder`, sorted. A subfolder that cannot be listed is skipped with a warning."""

    def unreadable(error: OSError) -> None:
        if Path(error.filename) == Path(folder):
            raise error
        warn_skipped(error)

    return sorted(walk_files(folder, IMAGE_SUFFIXES, unreadable, passed_over=passed_over))


def write_image(path: PathLike, image: Rgb, *, inputs: Iterable[PathLike | None] = ()) -> None:
    """Store an RGB array in the format that the path's extension names, marked as ours.

    It replaces no picture without that mark, and none of `inputs`.
    """
    file_format = Image.registered_extensions().get(Path(path).suffix.lower())
    if file_format not in Image.SAVE:
        raise InputError(f"cannot write {path}: use an extension such as .png or .jpg")
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = MARK  # An editor that saves the picture puts its own name there.
    options: dict[str, Any] = {"comment": MARK} if file_format in ("GIF", "JPEG2000") else {"exif": exif}
    if file_format == "JPEG":
        options["quality"] = _JPEG_QUALITY
    encoded = io.BytesIO()  # Some encoders seek, which a pipe does not allow.
    Image.fromarray(image).save(encoded, file_format, **options)
    content = encoded.getvalue()
    if file_format == "PPM":
        content = content.replace(b"\n", f"\n# {MARK}\n".encode(), 1)
    elif file_format == "BMP":  # It has no metadata, but readers ignore what follows the pixels.
        content += MARK.encode()
    with writing(path, inputs=inputs) as file:
        file.write(content)


@functools.cache
def _decoders() -> tuple[str, ...]:
    Image.init()
    if importlib.util.find_spec("pillow_heif"):
        importlib.import_module("pillow_heif").register_heif_opener()
    # Pillow's own limit is process-wide, and lies below what phones and scanners produce.
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    # So does its limit of 1 MB on the colour profiles and XMP that editors write.
    PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, _MAX_PNG_METADATA_BYTES)
    return tuple(name for name in IMAGE_FORMATS if name in Image.OPEN)


@contextmanager
def _opened(path: PathLike) -> Iterator[Image.Image]:
    """Whatever goes wrong in decoding, inside the block too, becomes an error that names the file."""
    with Path(path).open("rb") as file:
        is_heic = file.peek(12)[4:12] in _HEIC_BRANDS
        try:
            if Path(path).suffix.lower() in RAW_SUFFIXES:
                raise InputError(_RAW)
            yield Image.open(file, formats=_decoders())
        except UnidentifiedImageError as error:
            if is_heic and "HEIF" not in _decoders():
                raise FormatError(f"{path} is a HEIC image: to read it, pip install pillow-heif") from error
            raise FormatError(f"{path} is not an image, or not of a kind that slempose reads") from error
        except Image.DecompressionBombError as error:
            raise FormatError(f"{path} has more than the limit of {MAX_PIXELS:,} pixels") from error
        except InputError as error:
            raise FormatError(f"{path}: {error}") from error
        except MemoryError as error:
            raise FormatError(f"{path} is too large for the memory available") from error
        except Exception as error:  # Decoders raise a dozen unrelated types for damaged files.
            raise FormatError(f"{path} is not a readable image ({describe(error)})") from error


def _pages(picture: Image.Image) -> list[int]:
    """The frames that are pictures of their own, not previews, masks or the levels of a pyramid."""
    if not isinstance(picture, TiffImageFile):  # Other formats' further frames are animations and depth maps.
        return [picture.tell()]
    kinds = (each.tag_v2.get(ExifTags.Base.NewSubfileType, 0) for each in ImageSequence.Iterator(picture))  # type: ignore[attr-defined]
    return [frame for frame, kind in enumerate(kinds) if not kind & _PREVIEW_OR_MASK] or [0]


def _decode(picture: Image.Image, upright: bool) -> Rgb:
    check_size(*picture.size)
    if ExifTags.Base.DNGVersion in getattr(picture, "tag_v2", ()):  # Pillow would give its preview.
        raise InputError(_RAW)
    content = _content_if_deep_colour(picture)
    _load(picture)
    turn = _upright_turn(picture) if upright else None
    if content is not None and (deep := _at_full_depth(picture, content)) is not None:
        picture = Image.fromarray(deep)
    return to_rgb(samples_of(picture if turn is None else picture.transpose(turn)))


def _load(picture: Image.Image) -> None:
    """Pillow maps an uncompressed TIFF whose name it knows, and then mixes up the sides of a turned one."""
    if not isinstance(picture, TiffImageFile):
        picture.load()
        return
    name, picture.filename = picture.filename, ""
    try:
        picture.load()
    finally:
        picture.filename = name


def _content_if_deep_colour(picture: Image.Image) -> bytes | None:
    """The file of a colour picture with 16 bits a sample. Pillow forgets both as it loads the pixels."""
    tiles = getattr(picture, "tile", None)
    if not (tiles and picture.mode in ("RGB", "RGBA") and re.search(r";16[BLN]|65535", str(tiles[0].args))):
        return None
    file = picture.fp  # type: ignore[attr-defined]
    file.seek(0)
    return file.read()


def _at_full_depth(picture: Image.Image, content: bytes) -> Rgb | None:
    """Pillow keeps only the upper 8 bits, which is too few where the data has 10 or 12. OpenCV keeps all."""
    upper = np.asarray(picture)[..., :3]
    if upper.max() > _DIM:
        return None
    page = (picture.tell(), picture.tell() + 1)
    found, pages = cv2.imdecodemulti(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED, None, page)
    if not found or pages[0].shape[:2] != upper.shape[:2] or pages[0].ndim != 3:
        return None
    agree = np.abs((pages[0][..., 2::-1] >> 8).astype(np.int16) - upper).max() <= 1
    return to_rgb(pages[0], bgr=True) if agree else None


def _upright_turn(picture: Image.Image) -> Image.Transpose | None:
    try:
        return _UPRIGHT.get(picture.getexif().get(ExifTags.Base.Orientation, 1))
    except _BAD_METADATA:
        return None  # Damaged metadata is no reason to refuse sound pixels.
