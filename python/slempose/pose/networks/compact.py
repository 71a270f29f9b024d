"""The trained network of `fast`: eight bits a weight on disk, run in float32 by OpenCV."""

import queue
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.backbones.network import standardise
from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.pose.networks import wiring
from slempose.pose.networks.graph import Floats, network_input, onnx_file


@dataclass(frozen=True, eq=False)
class CompactNetwork:
    """Safe to share between threads: each call borrows an OpenCV network of its own."""

    levels: Mapping[str, NDArray[np.int8]]
    steps: Mapping[str, Floats]
    """What one level is worth, for each filter of a layer."""
    biases: Mapping[str, Floats]
    places: Floats
    _idle: "queue.SimpleQueue[Any]" = field(default_factory=queue.SimpleQueue, init=False, repr=False)

    @classmethod
    def quantise(cls, filters: Mapping[str, Floats], biases: Mapping[str, Floats], places: Floats) -> Self:
        steps = {name: np.abs(each).max(axis=(1, 2, 3)).clip(1e-12) / 127 for name, each in filters.items()}
        levels = {
            name: np.rint(each / steps[name][:, None, None, None]).astype(np.int8)
            for name, each in filters.items()
        }
        return cls(levels, steps, biases, places)

    def filters(self) -> dict[str, Floats]:
        return {name: each * self.steps[name][:, None, None, None] for name, each in self.levels.items()}

    def __call__(self, pixels: Rgb) -> Floats:
        """(joints, cells, cells) logits."""
        try:
            net = self._idle.get_nowait()
        except queue.Empty:
            file = onnx_file(self.filters(), self.biases, self.places)
            net = cv2.dnn.readNetFromONNX(np.frombuffer(file, np.uint8))
        net.setInput(network_input(standardise(pixels)))
        scores = np.array(net.forward(), np.float32)
        self._idle.put(net)
        blocks = scores.reshape(-1, wiring.SUBCELLS, wiring.SUBCELLS, *scores.shape[2:])
        return blocks.transpose(0, 3, 1, 4, 2).reshape(-1, wiring.CELLS, wiring.CELLS)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.levels, self.steps, self.biases, self.places)

    def state(self) -> State:
        return {"levels": self.levels, "steps": self.steps, "biases": self.biases, "places": self.places}

    @classmethod
    def from_state(cls, stored: Stored, joints: int) -> Self:
        layers = wiring.layers(joints).items()
        levels, steps, biases = map(stored.section, ("levels", "steps", "biases"))
        return cls(
            {name: levels.array(name, layer.shape, np.int8) for name, layer in layers},
            {name: steps.array(name, (layer.outputs,)) for name, layer in layers},
            {name: biases.array(name, (layer.outputs,)) for name, layer in layers},
            stored.array("places", wiring.PLACES_SHAPE),
        )
