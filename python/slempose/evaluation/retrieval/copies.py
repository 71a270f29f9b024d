"""Matching pairs without labels: a picture, and a cropped and re-compressed copy of it."""

import io
import math

import numpy as np
from PIL import Image

from slempose.datasets.retrieval import RetrievalDataset
from slempose.errors import InputError, warn_skipped
from slempose.io.images import Rgb, read_image
from slempose.retrieval.descriptors import Region
from slempose.retrieval.descriptors.base import crop
from slempose.retrieval.descriptors.batch import Images, whole_pictures
from slempose.retrieval.rows import check_seed, check_whole, spread_rows
from slempose.runtime import map_parallel

_MAX_PICTURES = 2000
_MAX_SIDE = 640
# Milder copies are all found at any setting, and so tell nothing.
_AREA_KEPT = (0.2, 0.5)
_MAX_STRETCH = 1.3
_JPEG_QUALITY = (15, 50)


def altered_copies(images: Images, *, count: int = 300, seed: int = 0) -> RetrievalDataset:
    """A data set for `tune_slem`, from a folder or a sequence of unlabelled pictures.

    The database is up to 2,000 of the pictures. Each of `count` queries keeps 20 to 50% of one of them, as
    a JPEG of low quality, and matches only that one.
    """
    check_whole(count, "count")
    check_seed(seed)
    pictures = whole_pictures(images)
    pictures = [pictures[row] for row in spread_rows(len(pictures), _MAX_PICTURES)]

    def copy_of(row: int) -> Rgb | None:
        try:
            return _alter(read_image(pictures[row]), np.random.default_rng([seed, row]))
        except (InputError, OSError) as error:
            warn_skipped(error)
            return None

    rows = spread_rows(len(pictures), count)
    copies = {
        row: copy for row, copy in zip(rows, map_parallel(copy_of, rows), strict=True) if copy is not None
    }
    if len(copies) < min(2, count) or len(pictures) < 2:
        raise InputError("altered copies need at least two readable pictures")
    return RetrievalDataset(
        name="altered copies",
        database=pictures,
        queries=[*map(Region, copies.values())],
        positives=[np.array([row]) for row in copies],
        ignored=[np.empty(0, np.intp)] * len(copies),
    )


def _alter(image: Rgb, random: np.random.Generator) -> Rgb:
    stretch = _MAX_STRETCH ** random.uniform(-1, 1)
    whole = np.array(image.shape[1::-1])
    size = np.ceil(whole * math.sqrt(random.uniform(*_AREA_KEPT)) * np.array([stretch, 1 / stretch]))
    corner = random.integers(0, whole - size, endpoint=True)
    part = Image.fromarray(crop(image, [*corner, *(corner + size)]))
    part.thumbnail((_MAX_SIDE, _MAX_SIDE))
    part.save(jpeg := io.BytesIO(), "JPEG", quality=int(random.integers(*_JPEG_QUALITY)))
    return read_image(Image.open(jpeg))
