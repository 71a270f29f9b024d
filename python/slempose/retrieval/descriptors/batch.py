"""Describing many pictures: on all cores, and only those that the cache does not hold."""

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from slempose.errors import InputError
from slempose.io.atomic import PathLike
from slempose.io.images import ImageLike, find_images, read_image
from slempose.retrieval.descriptors.base import Descriptor, Vector, crop, warn_if_blank
from slempose.retrieval.descriptors.cache import Cache, content_key, open_caches
from slempose.retrieval.descriptors.registry import load_descriptor
from slempose.runtime import map_parallel, progress


class Region(NamedTuple):
    """A picture, or the box x1, y1, x2, y2 in it."""

    image: ImageLike
    box: Sequence[float] | None = None


Images = PathLike | Iterable[ImageLike | Region]
OnError = Callable[[ImageLike, Exception], object]


def list_images(images: Images) -> list[ImageLike | Region]:
    """A folder's pictures, sorted, or the given ones."""
    if isinstance(images, Region | Image.Image) or (isinstance(images, np.ndarray) and images.ndim < 4):
        raise InputError("expected several pictures: put one picture, or grey arrays, in a list")
    if not isinstance(images, str | os.PathLike):
        return list(images)
    if Path(images).is_file():
        return [images]
    if not (found := find_images(images)):
        raise InputError(f"{images} holds no images")
    return list(found)


def whole_pictures(images: Images) -> list[ImageLike]:
    return [each.image if isinstance(each, Region) else each for each in list_images(images)]


def describe_images(
    descriptor: PathLike | Descriptor,
    images: Images,
    *,
    cache: bool | PathLike = True,
    on_error: OnError | None = None,
) -> NDArray[np.float32]:
    """One row for each of a sequence of pictures, or for each in a folder, sorted by path.

    Args:
        descriptor: anything that `load_descriptor` takes.
        cache: the folder where the vectors of files are kept for next time. True is `SLEMPOSE_CACHE`, or
            else `~/.cache/slempose`. It is kept to `SLEMPOSE_CACHE_GB` gigabytes, by default 4.
        on_error: called with each unreadable picture and its error, which then leaves a row of zeros.
            By default the error is raised.
    """
    return describe_together([load_descriptor(descriptor)], images, cache=cache, on_error=on_error)[0]


def describe_together(
    descriptors: Sequence[Descriptor],
    images: Images,
    *,
    cache: bool | PathLike = True,
    on_error: OnError | None = None,
) -> list[NDArray[np.float32]]:
    """`describe_images` for several descriptors, decoding each picture and running each network once."""
    regions = [each if isinstance(each, Region) else Region(each) for each in list_images(images)]
    results = [np.zeros((len(regions), descriptor.dimensions), np.float32) for descriptor in descriptors]
    with (
        open_caches(cache, _parts(descriptors)) as caches,
        closing(
            each for each in map_parallel(functools.partial(_describe, descriptors, caches), regions)
        ) as described,
    ):
        for row, vectors in enumerate(progress(described, "describing", len(regions))):
            if isinstance(vectors, Exception):
                if on_error is None:
                    raise vectors
                on_error(regions[row].image, vectors)
                continue
            for result, vector in zip(results, vectors, strict=True):
                warn_if_blank(vector, regions[row].image)
                result[row] = vector
    return results


def _parts(descriptors: Sequence[Descriptor]) -> list[Descriptor]:
    return list(dict.fromkeys(part for descriptor in descriptors for part in descriptor.parts()))


def _describe(
    descriptors: Sequence[Descriptor], caches: dict[Descriptor, Cache], region: Region
) -> list[Vector] | Exception:
    """A picture's own faults are returned. A descriptor's are raised, since every picture would meet them."""
    parts = _parts(descriptors)
    try:
        image = region.image
        key = content_key(image, region.box) if caches and isinstance(image, str | os.PathLike) else None
        vectors = {part: found for part in parts if key and (found := caches[part].get(key)) is not None}
        if missing := [part for part in parts if part not in vectors]:
            pixels = crop(read_image(image), region.box)
    except (InputError, OSError) as error:
        return error
    for part in missing:
        vectors[part] = part.describe_pixels(pixels)
        if key:
            caches[part].put(key, vectors[part])
    return [descriptor.join([vectors[part] for part in descriptor.parts()]) for descriptor in descriptors]
