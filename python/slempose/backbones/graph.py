"""A convolutional network as data: its layers in order, each with its weights.

Model files store this, so a network's architecture belongs to the file. ONNX Runtime runs it, and PyTorch
trains it. Every shape is checked on loading, so neither library ever parses a stranger's graph.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import NDArray

from slempose.io.archive import State, Stored

Floats = NDArray[np.float32]
Operation = Literal["convolve", "add", "multiply", "shift", "pool", "enlarge", "mean"]
"""`shift` adds a bias for each place, `pool` halves by 3 x 3 maxima, `enlarge` doubles, `mean` is global."""
Activation = Literal["", "relu", "gelu", "hardswish", "hardsigmoid"]

INPUT = "input"
_MAX_LAYERS, _MAX_VALUES = 1000, 1 << 27


class Shape(NamedTuple):
    channels: int
    side: int


@dataclass(frozen=True, eq=False)
class Layer:
    name: str
    operation: Operation
    inputs: tuple[str, ...]
    activation: Activation = ""
    filters: Floats | None = None
    """(outputs, inputs of a group, kernel, kernel). Padding keeps the size, apart from the stride."""
    biases: Floats | None = None
    stride: int = 1
    dilation: int = 1
    groups: int = 1
    bounds: tuple[float, float] | None = None
    """The range of its output, if that is computed in eight bits."""

    @property
    def weights(self) -> tuple[Floats, Floats]:
        assert self.filters is not None and self.biases is not None
        return self.filters, self.biases

    @property
    def padding(self) -> int:
        return self.dilation * (self.weights[0].shape[-1] // 2)

    def quantised(self) -> tuple[NDArray[np.int8], Floats]:
        """The filters as whole levels, and what one level is worth in each filter."""
        # AVX2 adds pairs of products in 16 bits, which only seven-bit weights cannot overflow.
        most = 63 if self.bounds else 127
        filters = self.weights[0]
        steps = np.abs(filters).max(axis=(1, 2, 3)).clip(1e-12) / most
        return np.rint(filters / steps[:, None, None, None]).astype(np.int8), steps

    def rounded(self) -> Self:
        """With filters that take a byte each in a file."""
        if self.filters is None:
            return self
        levels, steps = self.quantised()
        return replace(self, filters=levels * steps[:, None, None, None])

    def shape(self, inputs: Sequence[Shape]) -> Shape | None:
        """That of its output; None if the inputs do not fit."""
        if len(inputs) != 1 + (self.operation in ("add", "multiply")):
            return None
        (channels, side), other = inputs[0], inputs[-1]
        if self.operation == "convolve":
            outputs, per_group, rows, columns = self.weights[0].shape
            fits = per_group * self.groups == channels and outputs % self.groups == 0 < outputs
            return Shape(outputs, -(-side // self.stride)) if fits and rows == columns and rows % 2 else None
        if self.operation == "shift" and np.asarray(self.biases).shape != (channels, side, side):
            return None
        sides = {"pool": -(-side // 2), "enlarge": 2 * side, "mean": 1}
        fits = other.channels == channels and other.side in (1, side)
        return Shape(channels, sides.get(self.operation, side)) if fits else None

    def state(self) -> State:
        state = vars(self) | {"bounds": self.bounds and np.array(self.bounds)}
        if self.filters is not None and np.allclose(self.rounded().weights[0], self.filters, 1e-5, 0):
            state["filters"], state["steps"] = self.quantised()
        return {name: value for name, value in state.items() if value is not None}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        operation, activation = stored.value("operation", str), stored.value("activation", str)
        known = operation in get_args(Operation) and activation in get_args(Activation)
        stored.check(known, f"its network has an unknown layer, {operation} {activation}")
        layer = cls(stored.value("name", str), operation, tuple(stored.values("inputs", str)), activation)  # type: ignore[arg-type]
        if "bounds" in stored:
            low, high = stored.array("bounds", (2,), np.float64).tolist()
            stored.check(low <= 0 < high, "a layer's range is empty")
            layer = replace(layer, bounds=(low, high))
        if operation == "shift":
            return replace(layer, biases=stored.array("biases", (None, None, None)))
        if operation != "convolve":
            return layer
        filters = stored.array("filters", (None,) * 4)
        biases = stored.array("biases", filters.shape[:1])
        if "steps" in stored:
            filters = filters * stored.array("steps", filters.shape[:1])[:, None, None, None]
        stride, dilation, groups = (stored.value(name, int) for name in ("stride", "dilation", "groups"))
        stored.check(0 < stride < 9 and 0 < dilation < 9 and groups > 0, "a layer's geometry is out of range")
        return replace(layer, filters=filters, biases=biases, stride=stride, dilation=dilation, groups=groups)


@dataclass(frozen=True, eq=False)
class Graph:
    input: Shape
    """A network without `shift` layers also takes other multiples of its coarsest stride."""
    layers: tuple[Layer, ...]
    outputs: tuple[str, ...]

    def __getitem__(self, name: str) -> Layer:
        return next(layer for layer in self.layers if layer.name == name)

    def shapes(self) -> dict[str, Shape]:
        """Of the input and of each layer's output. Raises ValueError if the layers do not fit together."""
        shapes = {INPUT: self.input}
        for layer in self.layers:
            known = layer.name not in shapes and all(name in shapes for name in layer.inputs)
            shape = layer.shape([shapes[name] for name in layer.inputs]) if known else None
            if shape is None:
                raise ValueError(f"the layer {layer.name!r} does not fit its inputs")
            shapes[layer.name] = shape
        return shapes

    def giving(self, outputs: Sequence[str]) -> Self:
        """Only the layers that these outputs need."""
        needed = set(outputs)
        for layer in reversed(self.layers):
            if layer.name in needed:
                needed.update(layer.inputs)
        layers = tuple(layer for layer in self.layers if layer.name in needed)
        return replace(self, layers=layers, outputs=tuple(outputs))

    def with_layers(self, *layers: Layer) -> Self:
        """Each replaces the layer of its name, or comes last."""
        by_name = {layer.name: layer for layer in (*self.layers, *layers)}
        return replace(self, layers=tuple(by_name.values()))

    def rounded(self) -> Self:
        return replace(self, layers=tuple(layer.rounded() for layer in self.layers))

    def state(self) -> State:
        layers = [layer.state() for layer in self.layers]
        return {**self.input._asdict(), "layers": layers, "outputs": self.outputs}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        layers = stored.sections("layers")
        stored.check(len(layers) <= _MAX_LAYERS, "its network has too many layers")
        graph = cls(
            Shape(stored.value("channels", int), stored.value("side", int)),
            tuple(map(Layer.from_state, layers)),
            tuple(stored.values("outputs", str)),
        )
        shapes = graph.shapes()
        values = sum(channels * side**2 for channels, side in shapes.values())
        stored.check(min(graph.input) > 0 and values <= _MAX_VALUES, "its network's size is out of range")
        stored.check(set(graph.outputs) <= shapes.keys() - {INPUT}, "its network lacks an output")
        return graph
