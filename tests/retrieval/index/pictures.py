"""Made-up pictures, and a descriptor that takes no time."""

import cv2
import numpy as np
from PIL import ExifTags, Image

from slempose import read_image
from slempose.search.describer import Describer
from slempose.search.describer_table import DESCRIBERS

IDS = ["a.png", "b.PNG", "été 2020/c d.png", "été 2020/e.png"]
"""Of the `photos` fixture, whose seeds are their positions."""


def picture(seed, size=(160, 120)):
    coarse = np.random.default_rng(seed).integers(0, 256, (9, 12, 3), np.uint8)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def write_picture(path, seed, taken=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    if taken:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
    Image.fromarray(picture(seed)).save(path, compress_level=0, exif=exif)
    return path


class Thumbnails(Describer):
    kind = name = "thumbnails"
    dimensions = 48

    def entries(self, image):
        return self.query(image, None, False), None

    def query(self, image, box, mirror):
        return cv2.resize(read_image(image), (4, 4), interpolation=cv2.INTER_AREA).reshape(
            1, -1
        ) - np.float32(128)

    def state(self):
        return {}

    @classmethod
    def from_state(cls, stored):
        return cls()


DESCRIBERS[Thumbnails.kind] = Thumbnails
