"""The one place where pictures enter: files, arrays and PIL images all become upright 8-bit RGB."""

import functools
import importlib.util
import io
import os
import struct
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageSequence, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile

from slempose.errors import FormatError, InputError, SlemposeWarning, describe, warn_skipped
from slempose.io.atomic import PathLike
from slempose.io.folders import walk_files as walk_files
from slempose.io.kinds import IMAGE_FORMATS, IMAGE_SUFFIXES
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
_PREVIEW_OR_MASK = 0b101
_JPEG_QUALITY = 90


def read_image(image: ImageLike, *, bgr: bool = False, upright: bool = True, page: int | None = None) -> Rgb:
    """A contiguous RGB array of shape (height, width, 3). It may be the caller's own: never write to it.

    Grey, palette and CMYK pictures are converted, and alpha is composited over white. 16-bit
    samples are scaled to 8; floats must lie in [0, 1].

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
        return to_rgb(np.asarray(image), bgr=bgr)
    with _opened(image) as picture:
        pages = _pages(picture)
        if page is None and len(pages) > 1:
            message = f"{image} has {len(pages)} pages; only the first is used"
            warnings.warn(message, SlemposeWarning, stacklevel=2)
        if not 0 <= (page or 0) < len(pages):
            raise InputError(f"there is no page {page} among its {len(pages)}, which count from 0")
        picture.seek(pages[page or 0])
        return _decode(picture, upright)


def count_pages(path: PathLike) -> int:
    """The pages of a TIFF file; 1 for any other picture."""
    with _opened(path) as picture:
        return len(_pages(picture))


def find_images(folder: PathLike) -> list[Path]:
    """Every image below `folder`, sorted. A subfolder that cannot be listed is skipped with a warning."""

    def unreadable(error: OSError) -> None:
        if Path(error.filename) == Path(folder):
            raise error
        warn_skipped(error)

    return sorted(walk_files(folder, IMAGE_SUFFIXES, unreadable))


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
    with writing(path, inputs=inputs) as file:
        file.write(encoded.getbuffer())


@functools.cache
def _decoders() -> tuple[str, ...]:
    Image.init()
    if importlib.util.find_spec("pillow_heif"):
        importlib.import_module("pillow_heif").register_heif_opener()
    # Pillow's own limit is process-wide, and lies below what phones and scanners produce.
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    return tuple(name for name in IMAGE_FORMATS if name in Image.OPEN)


@contextmanager
def _opened(path: PathLike) -> Iterator[Image.Image]:
    """Whatever goes wrong in decoding, inside the block too, becomes an error that names the file."""
    with Path(path).open("rb") as file:
        is_heic = file.peek(12)[4:12] in _HEIC_BRANDS
        try:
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
    picture.load()
    if upright and (turn := _upright_turn(picture)) is not None:
        picture = picture.transpose(turn)
    return to_rgb(samples_of(picture))


def _upright_turn(picture: Image.Image) -> Image.Transpose | None:
    try:
        return _UPRIGHT.get(picture.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, TypeError, ValueError, struct.error):
        return None  # Damaged metadata is no reason to refuse sound pixels.
