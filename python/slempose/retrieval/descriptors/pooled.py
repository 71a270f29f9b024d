"""Descriptors that pool a pretrained network's activations."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from slempose.backbones.loading import load_network
from slempose.backbones.network import Activations, Network
from slempose.backbones.spec import NetworkSpec
from slempose.errors import InputError
from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.retrieval.descriptors.base import MAX_AREA, Descriptor, Vector, resize, size_for_area
from slempose.retrieval.descriptors.words import MAX_LEVELS, pyramid
from slempose.retrieval.rows import check_whole, unit_rows

POOLINGS = ("spoc", "fc", "channels")
_CONVOLUTIONAL_AREA = 320 * 240
_PATCHED_AREA = 280 * 210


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
        self._spec = network.spec
        return network

    def describe_pixels(self, image: Rgb) -> Vector:
        network = self._network()
        area = self._area or (_PATCHED_AREA if network.patch > 1 else _CONVOLUTIONAL_AREA)
        declared = None if self._area else network.size
        size = self._size or declared or size_for_area(image.shape, area, network.patch)
        vector = self._pool(network.run_or_recall(resize(image, size)))
        if self._dimensions not in (None, len(vector)):
            raise InputError(
                f"{self.name} gives {len(vector)} values, where it gave {self._dimensions} before"
            )
        return vector

    def _pool(self, activations: Activations) -> Vector:
        if self._pooling == "fc":
            return unit_rows(activations.summary)
        if self._pooling == "spoc":
            return spoc(activations.grid)
        return pyramid(channel_counts(activations.grid, 2**self._levels))

    def parameters(self) -> State:
        settings = {"levels": self._levels, "area": self._area, "size": self._size and list(self._size)}
        dimensions = self.dimensions  # Which pins the spec.
        return {"pooling": self._pooling, "source": self._spec.state(), "dimensions": dimensions, **settings}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        pooling, spec = stored.value("pooling", str), NetworkSpec.from_state(stored.section("source"))
        size: Any = tuple(stored.values("size", int)) if "size" in stored else None
        stored.check(
            pooling in POOLINGS and (size is None or len(size) == 2), "its pooling is not one of ours"
        )
        area = stored.value("area", int) if "area" in stored else None
        if spec.checksum is None:
            # slempose 0.1 kept it here, and ran an ONNX file at this area whatever size it declared.
            spec = replace(spec, checksum=stored.value("checksum", str))
            area = area or (_CONVOLUTIONAL_AREA if spec.is_onnx else None)
        restored = cls(pooling, spec, levels=stored.value("levels", int), area=area, size=size)
        restored._dimensions = check_whole(stored.value("dimensions", int), "dimensions")
        return restored
