"""The one place where pictures enter: files, arrays and PIL images all become upright 8-bit RGB."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from slempose.errors import FormatError, InputError
from slempose.io.atomic import PathLike, replacing

Rgb = NDArray[np.uint8]
ImageLike = PathLike | np.ndarray | Image.Image

IMAGE_SUFFIXES = frozenset({".bmp", ".gif", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp"})


def read_image(image: ImageLike) -> Rgb:
    """An upright, contiguous RGB array of shape (height, width, 3). Never write to it."""
    if isinstance(image, np.ndarray):
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or image.size == 0:
            raise InputError(f"an image must be uint8 (height, width, 3), not {image.dtype} {image.shape}")
        return np.ascontiguousarray(image)
    if isinstance(image, Image.Image):
        return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    with Path(image).open("rb") as file:
        try:
            return read_image(Image.open(file))
        except (OSError, SyntaxError, ValueError) as error:
            raise FormatError(f"{image} is not a readable image ({error})") from error


def find_images(folder: PathLike) -> list[Path]:
    """Every image below `folder`, sorted, hidden files and folders left out."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in IMAGE_SUFFIXES)


def write_image(path: PathLike, image: Rgb) -> None:
    """Store an RGB array in the format that the path's extension names."""
    file_format = Image.registered_extensions().get(Path(path).suffix.lower())
    if file_format not in Image.SAVE:
        raise InputError(f"cannot write {path}: use an extension such as .png or .jpg")
    with replacing(path) as file:
        Image.fromarray(image).save(file, file_format)
