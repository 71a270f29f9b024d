"""The network of `fast` as an ONNX file, written in memory for OpenCV.

A model file holds only arrays, whose shapes are checked, so OpenCV never parses a stranger's graph.
Field numbers are those of onnx.proto.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from slempose.pose.networks import wiring

Floats = NDArray[np.float32]

_IR_VERSION, _OPERATOR_SET = 6, 11
_FLOAT, _STRING, _INTEGERS = 1, 3, 7
_FIRST = "conv1"
_COLUMNS = 8


def network_input(pixels: Floats) -> Floats:
    """(1, 3, size, size) with the columns that the first layer's filters span side by side, as channels.

    OpenCV 5 convolves channels in blocks of eight, so that three alone would take a quarter of all the time.
    """
    first = wiring.layers(1)[_FIRST]
    margin = first.kernel // 2
    padded = np.pad(pixels[0], ((0, 0), (0, 0), (margin, _COLUMNS - 1 - margin)))
    columns = sliding_window_view(padded, _COLUMNS, axis=2)[:, :, :: first.stride]
    return np.ascontiguousarray(columns.transpose(0, 3, 1, 2)).reshape(1, -1, *columns.shape[1:3])


def onnx_file(filters: Mapping[str, Floats], biases: Mapping[str, Floats], places: Floats) -> bytes:
    graph = _Graph(filters, biases, places)
    scores = wiring.forward(graph, "pixels")
    side = wiring.CELLS // wiring.SUBCELLS
    ends = [
        _field(11, _declaration("pixels", (1, 3 * _COLUMNS, wiring.SIZE, wiring.SIZE // 2))),
        _field(12, _declaration(scores, (1, len(biases["scores"]), side, side))),
    ]
    body = b"".join([*graph.nodes, _field(2, "fast"), *graph.constants, *ends])
    return _field(1, _IR_VERSION) + _field(8, _field(2, _OPERATOR_SET)) + _field(7, body)


class _Graph:
    """`wiring.Operations` on the names of values."""

    def __init__(self, filters: Mapping[str, Floats], biases: Mapping[str, Floats], places: Floats) -> None:
        self._filters, self._biases, self._places = filters, biases, places
        self._layers = wiring.layers(len(biases["scores"]) // wiring.SUBCELLS**2)
        self.nodes: list[bytes] = []
        self.constants: list[bytes] = []

    def convolve(self, name: str, maps: str) -> str:
        layer, filters = self._layers[name], self._filters[name]
        kernel, stride = [layer.kernel] * 2, [layer.stride] * 2
        if name == _FIRST:  # `network_input` has done the sliding across.
            padded = np.pad(filters, ((0, 0), (0, 0), (0, 0), (0, _COLUMNS - layer.kernel)))
            filters = padded.swapaxes(2, 3).reshape(layer.outputs, -1, layer.kernel, 1)
            kernel[1] = stride[1] = 1
        inputs = [maps, self._constant(filters), self._constant(self._biases[name])]
        return self._node("Conv", inputs, **_sliding(kernel, stride))

    def add(self, first: str, second: str) -> str:
        return self._node("Add", [first, second])

    def relu(self, maps: str) -> str:
        return self._node("Relu", [maps])

    def pool(self, maps: str) -> str:
        return self._node("MaxPool", [maps], **_sliding([3, 3], [2, 2]))

    def enlarge(self, maps: str) -> str:
        inputs = [
            maps,
            self._constant(np.empty(0, np.float32)),
            self._constant(np.array([1, 1, 2, 2], np.float32)),
        ]
        return self._node(
            "Resize",
            inputs,
            mode="nearest",
            coordinate_transformation_mode="asymmetric",
            nearest_mode="floor",
        )

    def add_places(self, maps: str) -> str:
        return self.add(maps, self._constant(self._places[None]))

    def _constant(self, array: Floats) -> str:
        name = f"constant{len(self.constants)}"
        shape = b"".join(_field(1, length) for length in array.shape)
        tensor = shape + _field(2, _FLOAT) + _field(8, name) + _field(9, array.astype("<f4").tobytes())
        self.constants.append(_field(5, tensor))
        return name

    def _node(self, operator: str, inputs: Sequence[str], **attributes: str | list[int]) -> str:
        name = f"value{len(self.nodes)}"
        fields = [*(_field(1, each) for each in inputs), _field(2, name), _field(4, operator)]
        for key, value in attributes.items():
            if isinstance(value, str):
                content = _field(4, value) + _field(20, _STRING)
            else:
                content = b"".join(_field(8, number) for number in value) + _field(20, _INTEGERS)
            fields.append(_field(5, _field(1, key) + content))
        self.nodes.append(_field(1, b"".join(fields)))
        return name


def _sliding(kernel: list[int], stride: list[int]) -> dict[str, list[int]]:
    return {"kernel_shape": kernel, "strides": stride, "pads": [side // 2 for side in kernel] * 2}


def _declaration(name: str, shape: Sequence[int]) -> bytes:
    lengths = b"".join(_field(1, _field(1, length)) for length in shape)
    return _field(1, name) + _field(2, _field(1, _field(1, _FLOAT) + _field(2, lengths)))


def _field(number: int, value: int | str | bytes) -> bytes:
    """One field of a protocol buffer."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    content = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
