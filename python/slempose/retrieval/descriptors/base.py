"""The contract that every descriptor keeps."""

import copy
import math
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import InputError, SlemposeWarning
from slempose.io.archive import State, write_archive
from slempose.io.atomic import PathLike
from slempose.io.boxes import check_boxes
from slempose.io.images import ImageLike, Rgb, read_image
from slempose.retrieval.slem import Slem

ARCHIVE_KIND = "descriptor"
MAX_AREA = 1 << 24
_MAX_ASPECT = 8

Vector = NDArray[np.float32]


class Descriptor(ABC):
    """Gives a picture one vector; get one from `load_descriptor`. Safe to share between threads."""

    kind: ClassVar[str]
    is_histogram = False
    _levels = 0
    slem: Slem | None = None

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def dimensions(self) -> int: ...

    def describe(self, image: ImageLike, *, box: ArrayLike | None = None) -> Vector:
        """The vector of a path, an RGB array or a PIL image, or of the box x1, y1, x2, y2 in it.

        A picture without any features gives zeros, and a warning.
        """
        vector = self.describe_pixels(crop(read_image(image), box))
        warn_if_blank(vector, image)
        return vector

    def default_slem(self) -> Slem | None:
        """The fitted `Slem` that was stored with this descriptor, if any."""
        return copy.copy(self.slem)

    def with_slem(self, slem: Slem | None) -> Self:
        """A copy that carries `slem`, which must have been fitted on this descriptor's vectors."""
        if slem is not None and slem.n_features_in_ != self.dimensions:
            raise InputError(
                f"the Slem has {slem.n_features_in_} dimensions, but {self.name} gives {self.dimensions}"
            )
        carrier = copy.copy(self)
        carrier.slem = copy.copy(slem)
        return carrier

    def save(self, path: PathLike) -> None:
        """Write the descriptor and its `Slem` to one file, which `load_descriptor` reads."""
        write_archive(path, ARCHIVE_KIND, self.archived(), compress=False)

    def __repr__(self) -> str:
        return f"<Descriptor {self.name}, {self.dimensions} dimensions>"

    @property
    def default_kernel(self) -> str:
        """Of the SLEM that an index or the command fits."""
        return "intersection" if self.is_histogram else "linear"

    @property
    def bag_length(self) -> int:
        """How many of a spatial pyramid's first values are its bag of words."""
        return self.dimensions * 3 // (4 ** (self._levels + 1) - 1)

    @abstractmethod
    def describe_pixels(self, image: Rgb) -> Vector: ...

    @abstractmethod
    def parameters(self) -> State: ...

    def learnt_from(self, images: Sequence[ImageLike], seed: int) -> Self:
        """A copy whose codebook, if it has one, is learnt from these pictures. It carries no `Slem`."""
        return self.with_slem(None)

    def state(self) -> State:
        """Everything that the vectors depend on, for `restore_descriptor`. The `Slem` is no part of it."""
        return {"kind": self.kind, **self.parameters()}

    def archived(self) -> State:
        return {"descriptor": self.state(), "slem": self.slem and self.slem.state(half=True)}

    def parts(self) -> Sequence["Descriptor"]:
        """The descriptors whose vectors `join` makes this one's from. Those are what is cached."""
        return [self]

    def join(self, parts: Sequence[Vector]) -> Vector:
        return parts[0]


def warn_if_blank(vector: Vector, image: object) -> None:
    if not vector.any():
        source = image if isinstance(image, str | os.PathLike) else "the image"
        warnings.warn(f"{source} has no features, so its descriptor is zero", SlemposeWarning, stacklevel=3)


def crop(image: Rgb, box: ArrayLike | None) -> Rgb:
    """The part of the image that lies inside the box, which may reach beyond it."""
    if box is None:
        return image
    if len(boxes := check_boxes(box, image.shape)) != 1:
        raise InputError(f"give one box, x1, y1, x2, y2, not {len(boxes)}")
    x1, y1, x2, y2 = boxes[0]
    return np.ascontiguousarray(image[max(int(y1), 0) : math.ceil(y2), max(int(x1), 0) : math.ceil(x2)])


def size_for_area(shape: Sequence[int], area: int, multiple: int = 1) -> tuple[int, int]:
    """The width and height of about this area and the picture's proportions; thin strips are squeezed."""
    stretch = math.sqrt(min(max(shape[1] / shape[0], 1 / _MAX_ASPECT), _MAX_ASPECT))
    width, height = (max(1, round(math.sqrt(area) * s / multiple)) * multiple for s in (stretch, 1 / stretch))
    return width, height


def resize(image: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    shrinks = size[0] * size[1] < image.shape[0] * image.shape[1]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
