"""How an index turns a picture into entries, and a query into vectors."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import InputError
from slempose.io.archive import State, Stored
from slempose.io.images import ImageLike, Rgb, read_image
from slempose.retrieval.descriptors import Descriptor, restore_descriptor
from slempose.retrieval.descriptors.base import crop
from slempose.retrieval.slem import Slem


class Describer(ABC):
    """A stored index can hold only the kinds that `describer_table.DESCRIBERS` lists."""

    kind: ClassVar[str]
    finds_subjects: ClassVar[bool] = False
    """Whether a picture gives one entry per subject. The videos in a folder are then indexed too."""
    duplicate_threshold: ClassVar[float | None] = None
    name: str
    dimensions: int

    @abstractmethod
    def entries(self, image: Rgb) -> tuple[NDArray[np.float32], NDArray[np.float64] | None]:
        """Vectors (entries, dimensions), and their boxes if they are subjects."""

    @abstractmethod
    def query(self, image: ImageLike, box: ArrayLike | None, mirror: bool) -> NDArray[np.float32]:
        """One row, and with `mirror` a second."""

    def query_pose(self, pose: Any, mirror: bool) -> NDArray[np.float32]:
        raise InputError(f"a skeleton cannot be searched for in an index of {self.name!r} descriptors")

    def default_slem(self) -> Slem | None:
        return None

    @abstractmethod
    def state(self) -> State: ...

    @classmethod
    @abstractmethod
    def from_state(cls, stored: Stored) -> Self: ...


class PictureDescriber(Describer):
    kind = "picture"

    def __init__(self, descriptor: Descriptor) -> None:
        self.descriptor = descriptor
        self.name, self.dimensions = descriptor.name, descriptor.dimensions

    def entries(self, image: Rgb) -> tuple[NDArray[np.float32], None]:
        return self.descriptor.describe_pixels(image)[None], None

    def query(self, image: ImageLike, box: ArrayLike | None, mirror: bool) -> NDArray[np.float32]:
        pixels = crop(read_image(image), box)
        return np.array([self.descriptor.describe(each) for each in (pixels, pixels[:, ::-1])[: 1 + mirror]])

    def default_slem(self) -> Slem | None:
        return self.descriptor.default_slem()

    def state(self) -> State:
        return self.descriptor.state()

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        return cls(restore_descriptor(stored))
