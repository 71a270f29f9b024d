"""What every pretrained network looks like to the rest of the package."""

import hashlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.backbones.spec import IMAGENET, NetworkSpec, Normalisation
from slempose.io.images import Rgb

_latest = threading.local()


class Activations(NamedTuple):
    grid: NDArray[np.float32]
    """(rows, columns, channels): the last convolutional map, or a transformer's patch tokens."""
    summary: NDArray[np.float32]
    """What a classifier is given: a fully connected layer, the map's mean, or a class token."""


class Network(ABC):
    """Safe to share between threads."""

    is_transformer: bool = False
    patch: int = 1
    """An image's sides should be multiples of this."""
    size: tuple[int, int] | None = None
    """The width and height of the input that the network declares, if it declares one."""

    def __init__(self, spec: NetworkSpec) -> None:
        assert spec.checksum and spec.normalisation, "the spec has been pinned"
        self.spec, self.checksum, self.normalisation = spec, spec.checksum, spec.normalisation

    @abstractmethod
    def run(self, image: Rgb) -> Activations: ...

    def run_or_recall(self, image: Rgb) -> Activations:
        """Lets several descriptors of one picture share a pass. Never write to `image` afterwards."""
        network, pixels, activations = getattr(_latest, "run", (None, image, None))
        if activations is None or network is not self or not np.array_equal(pixels, image):
            activations = self.run(image)
            _latest.run = (self, image, activations)
        return activations


def standardise(image: Rgb, pixels: Normalisation = IMAGENET) -> NDArray[np.float32]:
    """A batch of one, (1, 3, height, width), laid out in memory with the channels last."""
    levels = (np.arange(256)[:, None, None] / 255 - np.array(pixels.mean)) / np.array(pixels.std)
    scaled = np.asarray(cv2.LUT(image, levels.astype(np.float32)), np.float32)
    if pixels.blue_first:
        scaled = np.ascontiguousarray(scaled[..., ::-1])
    return scaled.transpose(2, 0, 1)[None]


def checksum_of(paths: Iterable[Path]) -> str:
    """The SHA-256 of the files, one after another."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
