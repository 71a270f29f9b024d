"""Running a `Graph` with ONNX Runtime."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.backbones.graph import INPUT, Floats, Graph, Layer
from slempose.backbones.network import standardise
from slempose.io.images import Rgb

_IR_VERSION, _OPERATOR_SET = 9, 20
_ACTIVATIONS = {"relu": "Relu", "gelu": "Gelu", "hardswish": "HardSwish"}
_PIXEL_BOUNDS = (-2.2, 2.7)  # of standardised pixels
_OUTLIERS = 1e-5


@dataclass(frozen=True, eq=False)
class Runner:
    """Safe to share between threads. A call uses one, since pictures and frames are run side by side."""

    graph: Graph

    def __call__(self, inputs: Floats) -> list[Floats]:
        """The graph's outputs. Like the input, each is (batch, rows, columns, channels)."""
        return self._session.run(None, {INPUT: inputs})

    @functools.cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(_Writer(self.graph).file(), options, ["CPUExecutionProvider"])

    def __reduce__(self) -> tuple[type, tuple[Graph]]:
        return type(self), (self.graph,)


def network_input(pictures: Sequence[Rgb]) -> Floats:
    """Pictures of one size as a batch, scaled as ImageNet's networks expect."""
    return np.concatenate([standardise(each).transpose(0, 2, 3, 1) for each in pictures])


def in_eight_bits(graph: Graph, sample: Floats, *, but: Sequence[str] = ()) -> Graph:
    """With each layer's range measured on typical pictures, so that it runs in whole numbers."""
    names = tuple(layer.name for layer in graph.layers if layer.name not in but and not layer.bounds)
    bounds = {layer.name: layer.bounds for layer in graph.layers}
    for name, values in zip(names, Runner(replace(graph, outputs=names))(sample), strict=True):
        layer = graph[name]
        low, high = np.quantile(
            values.ravel()[:: 1 + 2 * (values.size // 2_000_000)], [_OUTLIERS, 1 - _OUTLIERS]
        )
        passes_on = layer.operation in ("pool", "enlarge")
        bounds[name] = (
            bounds[layer.inputs[0]] if passes_on else (min(float(low), 0.0), max(float(high), 1e-6))
        )
    return replace(
        graph, layers=tuple(replace(each, bounds=bounds[each.name]) for each in graph.layers)
    ).rounded()


class _Writer:
    """Rounding is written as pairs of operators, which ONNX Runtime fuses into integer kernels."""

    def __init__(self, graph: Graph) -> None:
        import onnx

        self._onnx, self._graph = onnx, graph
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._steps: dict[str, np.float32] = {}

    def file(self) -> bytes:
        graph, helper = self._graph, self._onnx.helper
        bounds = _PIXEL_BOUNDS if graph.layers[0].bounds else None
        values = {INPUT: self._rounded(self._node("Transpose", INPUT, perm=[0, 3, 1, 2]), bounds)}
        for layer in graph.layers:
            value = self._operate(layer, [values[name] for name in layer.inputs])
            if layer.activation == "hardsigmoid":
                value = self._node("HardSigmoid", value, alpha=1 / 6)
            elif layer.activation:
                value = self._node(_ACTIVATIONS[layer.activation], value)
            values[layer.name] = self._rounded(value, layer.bounds)
        outputs = [self._node("Transpose", values[name], perm=[0, 2, 3, 1]) for name in graph.outputs]
        declare = functools.partial(helper.make_tensor_value_info, elem_type=self._onnx.TensorProto.FLOAT)
        body = helper.make_graph(
            self._nodes,
            "network",
            [declare(INPUT, shape=["batch", "rows", "columns", graph.input.channels])],
            [declare(name, shape=None) for name in outputs],
            self._constants,
        )
        operators = [helper.make_opsetid("", _OPERATOR_SET)]
        return helper.make_model(body, ir_version=_IR_VERSION, opset_imports=operators).SerializeToString()

    def _operate(self, layer: Layer, inputs: list[str]) -> str:
        match layer.operation:
            case "convolve":
                return self._convolve(layer, inputs[0])
            case "shift":
                return self._node("Add", *inputs, np.asarray(layer.biases)[None])
            case "pool":
                return self._node("MaxPool", *inputs, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
            case "enlarge":
                nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
                return self._node("Resize", *inputs, "", np.array([1, 1, 2, 2], np.float32), **nearest)
        operator = {"add": "Add", "multiply": "Mul", "mean": "GlobalAveragePool"}[layer.operation]
        return self._node(operator, *inputs)

    def _convolve(self, layer: Layer, source: str) -> str:
        weights: Sequence[str | Floats] = layer.weights
        if layer.bounds and source in self._steps:
            levels, steps = layer.quantised()
            bias_steps = steps * self._steps[source]
            biases = np.rint(layer.weights[1] / bias_steps).clip(-(2**30), 2**30).astype(np.int32)
            weights = [
                self._node("DequantizeLinear", levels, steps, np.zeros(len(steps), np.int8), axis=0),
                self._node("DequantizeLinear", biases, bias_steps, axis=0),
            ]
        geometry = {"strides": [layer.stride] * 2, "dilations": [layer.dilation] * 2}
        return self._node("Conv", source, *weights, pads=[layer.padding] * 4, group=layer.groups, **geometry)

    def _rounded(self, value: str, bounds: tuple[float, float] | None) -> str:
        if bounds is None:
            return value
        step = np.float32((bounds[1] - bounds[0]) / 255)
        scale = np.array(step), np.array(round(-bounds[0] / step), np.uint8)
        rounded = self._node("DequantizeLinear", self._node("QuantizeLinear", value, *scale), *scale)
        self._steps[rounded] = step
        return rounded

    def _node(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, array: NDArray[Any]) -> str:
        self._constants.append(self._onnx.numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return self._constants[-1].name
