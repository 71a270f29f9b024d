"""Descriptors that pool a pretrained network's activations."""

from dataclasses import asdict
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from slempose.backbones.loading import NetworkSpec, load_network
from slempose.backbones.network import Activations, Network
from slempose.errors import InputError
from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.retrieval.descriptors.base import MAX_AREA, Descriptor, Vector, resize, size_for_area
from slempose.retrieval.descriptors.words import MAX_LEVELS, pyramid
from slempose.retrieval.rows import check_whole, unit_rows

POOLINGS = ("spoc", "fc", "channels")
_CONVOLUTIONAL_AREA = 320 * 240
_TRANSFORMER_AREA = 280 * 210


def spoc(grid: NDArray[np.float32]) -> Vector:
    """The map summed under a centred Gaussian (Babenko and Lempitsky, ICCV 2015).

    Its deviation is a third of each side, so that it follows the picture's proportions.
    """
    down, across = (np.exp(-4.5 * ((np.arange(n) + 0.5) / n - 0.5) ** 2) for n in grid.shape[:2])
    return unit_rows(np.einsum("y,x,yxc->c", down, across, grid))


def channel_counts(grid: NDArray[np.float32], side: int) -> NDArray[np.float64]:
    """Each channel is a word and its activation the count, shared among the cells that a position covers."""

    def overlaps(positions: int) -> NDArray[np.float64]:
        edges = np.arange(side + 1)[:, None] * positions / side
        return np.diff(np.clip(edges - np.arange(positions), 0, 1), axis=0)

    down, across = map(overlaps, grid.shape[:2])
    return across @ np.tensordot(down, np.maximum(grid, 0), axes=1)


class Pooled(Descriptor):
    """The network is loaded when it is first needed, so a stored index opens without it."""

    kind = "network"

    def __init__(
        self,
        pooling: str,
        spec: NetworkSpec,
        *,
        levels: int = 0,
        area: int | None = None,
        size: tuple[int, int] | None = None,
    ) -> None:
        self._pooling = pooling
        self.is_histogram = pooling == "channels"
        self._spec = spec
        self._levels = check_whole(levels, "levels", 0, MAX_LEVELS)
        self._area = None if area is None else check_whole(area, "area", 32 * 32, MAX_AREA)
        self._size = size and (check_whole(size[0], "size", 1, 4096), check_whole(size[1], "size", 1, 4096))
        self._checksum: str | None = None
        self._dimensions: int | None = None

    @property
    def name(self) -> str:
        channels = "channel-pyramid" if self._levels else "channel-bow"
        return f"{channels if self.is_histogram else self._pooling}:{self._spec.name}"

    @property
    def dimensions(self) -> int:
        if self._dimensions is None:
            self._dimensions = len(self.describe_pixels(np.zeros((3, 4, 3), np.uint8)))
        return self._dimensions

    def _network(self) -> Network:
        network = load_network(self._spec)
        if self._checksum not in (None, network.checksum):
            raise InputError(f"the weights of {self._spec.name} are not those this descriptor was made with")
        self._checksum = network.checksum
        return network

    def describe_pixels(self, image: Rgb) -> Vector:
        network = self._network()
        area = self._area or (_TRANSFORMER_AREA if network.is_transformer else _CONVOLUTIONAL_AREA)
        size = self._size or network.size or size_for_area(image.shape, area, network.patch)
        return self._pool(network.run_or_recall(resize(image, size)))

    def _pool(self, activations: Activations) -> Vector:
        if self._pooling == "fc":
            return unit_rows(activations.summary)
        if self._pooling == "spoc":
            return spoc(activations.grid)
        return pyramid(channel_counts(activations.grid, 2**self._levels))

    def parameters(self) -> State:
        settings = {"levels": self._levels, "area": self._area, "size": self._size and list(self._size)}
        learnt = {"dimensions": self.dimensions, "checksum": self._checksum}
        return {"pooling": self._pooling, "source": asdict(self._spec), **settings, **learnt}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        pooling, source = stored.value("pooling", str), stored.section("source")
        size: Any = tuple(stored.values("size", int)) if "size" in stored else None
        stored.check(
            pooling in POOLINGS and (size is None or len(size) == 2), "its pooling is not one of ours"
        )
        layer = source.value("layer", str) if "layer" in source else None
        restored = cls(
            pooling,
            NetworkSpec(
                source.value("name", str), layer, source.value("pixels", str), source.value("precision", str)
            ),
            levels=stored.value("levels", int),
            area=stored.value("area", int) if "area" in stored else None,
            size=size,
        )
        restored._checksum = stored.value("checksum", str)
        restored._dimensions = check_whole(stored.value("dimensions", int), "dimensions")
        return restored
