"""Dense RootSIFT, and the codebooks that are learnt from it."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose._core import local_features
from slempose.errors import InputError, warn_skipped
from slempose.io.archive import State, Stored
from slempose.io.images import ImageLike, Rgb, read_image
from slempose.retrieval.descriptors.base import MAX_AREA, resize, size_for_area
from slempose.retrieval.rows import check_whole
from slempose.runtime import map_shown

LENGTH = 128
_BINS_PER_SIGMA = 6
_SAMPLE_IMAGES = 1500
_SAMPLE_DESCRIPTORS = 150_000
_KMEANS_STEPS = 20

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class DenseSift:
    area: int = 400 * 300
    """Pictures are first scaled to this many pixels."""
    bins: tuple[int, ...] = (4, 6, 8)
    """The side of a cell at each scale, in pixels; a descriptor covers four by four."""
    step: int = 6

    def extract(self, image: Rgb) -> tuple[Floats, Floats]:
        """Descriptors (n, 128), and their centres (n, 2) as fractions of the width and height."""
        size = size_for_area(image.shape, self.area)
        grey = resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32), size) / np.float32(255)
        scales = [cv2.GaussianBlur(grey, (0, 0), side / _BINS_PER_SIGMA) for side in self.bins]
        descriptors, centres = local_features.dense_root_sift(scales, self.bins, self.step)
        return descriptors, (centres + np.float32(0.5)) / np.array(size, np.float32)

    def sample(self, images: Sequence[ImageLike], seed: int) -> Floats:
        """Descriptors drawn from pictures that are spread over the sequence."""
        if not len(images):
            raise InputError("a codebook needs at least one image")
        count = min(len(images), _SAMPLE_IMAGES)

        def draw(number: int) -> Floats:
            try:
                descriptors = self.extract(read_image(images[number * len(images) // count]))[0]
            except (InputError, OSError) as error:
                warn_skipped(error)
                return np.empty((0, LENGTH), np.float32)
            order = np.random.default_rng([seed, number]).permutation(len(descriptors))
            drawn = descriptors[order[: _SAMPLE_DESCRIPTORS // count]]
            return drawn[drawn.any(axis=1)]

        return np.concatenate(list(map_shown(draw, range(count), "sampling")))

    def state(self) -> State:
        return {**asdict(self), "bins": list(self.bins)}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        sift = cls(stored.value("area", int), tuple(stored.values("bins", int)), stored.value("step", int))
        sizes_fit = 0 < len(sift.bins) <= 16 and all(0 < size <= 256 for size in (*sift.bins, sift.step))
        stored.check(sizes_fit and 0 < sift.area <= min(MAX_AREA, sift.step**2 << 18), "impossible SIFT grid")
        return sift


def learn_centres(sample: Floats, words: int, seed: int) -> Floats:
    """By k-means, rounded to half precision, which is how they are stored."""
    from scipy.cluster.vq import kmeans2

    if len(sample) < check_whole(words, "words"):
        raise InputError(f"the images have too little texture for a codebook of {words} words")
    start = sample[np.random.default_rng(seed).choice(len(sample), words, replace=False)]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "One of the clusters is empty")
        centres = kmeans2(sample, start, _KMEANS_STEPS, minit="matrix", check_finite=False)[0]
    return centres.astype(np.float16).astype(np.float32)


def stored_centres(stored: Stored) -> Floats:
    centres = stored.array("centres", (None, LENGTH))
    stored.check(len(centres) and np.abs(centres).max() <= 1, "its codebook is not of RootSIFT")
    return centres
