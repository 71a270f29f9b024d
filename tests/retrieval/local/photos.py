"""The demo's photos, small, and indexes of what tests make from them."""

import functools
from pathlib import Path

from PIL import Image

import slempose as sp

NAMES = ("astronaut", "cat", "coffee", "coins", "photographer", "rocket")


@functools.cache
def photo(name, side=240):
    image = Image.open(Path(sp.__file__).parent / "pictures" / f"{name}.jpg").convert("RGB")
    image.thumbnail((side, side))
    return image


def save(folder, pictures, **options):
    for name, image in pictures.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(folder / name, **options)
    return folder


def indexed(folder, **options):
    return sp.Index.create(folder.with_suffix(".index"), images=folder, **options)
