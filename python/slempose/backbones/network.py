"""What every pretrained network looks like to the rest of the package."""

import hashlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.io.images import Rgb

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)

_latest = threading.local()


class Activations(NamedTuple):
    grid: NDArray[np.float32]
    """(rows, columns, channels): the last convolutional map, or a transformer's patch tokens."""
    summary: NDArray[np.float32]
    """What a classifier would be given: the map's mean, or a transformer's class token."""


class Network(ABC):
    """Safe to share between threads."""

    checksum: str
    """Identifies the weights, so that vectors from different ones are never mixed."""
    is_transformer: bool = False
    patch: int = 1
    """An image's sides should be multiples of this."""
    size: tuple[int, int] | None = None
    """The width and height that an image must have, if the network takes only one size."""

    @abstractmethod
    def run(self, image: Rgb) -> Activations: ...

    def run_or_recall(self, image: Rgb) -> Activations:
        """Lets several descriptors of one picture share a pass. Never write to `image` afterwards."""
        network, pixels, activations = getattr(_latest, "run", (None, image, None))
        if activations is None or network is not self or not np.array_equal(pixels, image):
            activations = self.run(image)
            _latest.run = (self, image, activations)
        return activations


def standardise(
    image: Rgb, mean: Sequence[float] = IMAGENET_MEAN, std: Sequence[float] = IMAGENET_STD
) -> NDArray[np.float32]:
    """A batch of one, (1, 3, height, width), laid out in memory with the channels last."""
    levels = (np.arange(256)[:, None, None] / 255 - np.array(mean)) / np.array(std)
    scaled = np.asarray(cv2.LUT(image, levels.astype(np.float32)), np.float32)
    return scaled.transpose(2, 0, 1)[None]


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
