"""Any layer of any ONNX file, run by ONNX Runtime."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx.external_data_helper import ExternalDataInfo, uses_external_data
from onnx.utils import Extractor

from slempose.backbones.network import Activations, Network, checksum_of, standardise
from slempose.backbones.spec import PIXEL_CONVENTIONS, NetworkSpec
from slempose.errors import FormatError, InputError, describe
from slempose.io.images import Rgb

_ONLY_FATAL_MESSAGES = 4
_PROBE_SIZE = (320, 224)


def pin(spec: NetworkSpec) -> NetworkSpec:
    path = Path(spec.name)
    with _reading(path):
        graph = onnx.load(path, load_external_data=False).graph
        tensors = [*graph.initializer, *(each.t for node in graph.node for each in node.attribute)]
        data = sorted({ExternalDataInfo(tensor).location for tensor in tensors if uses_external_data(tensor)})
        layer = spec.layer or graph.output[0].name
    if not any(layer in node.output for node in graph.node):
        raise InputError(f"{path} has no layer {layer}: name one of its nodes' outputs")
    checksum = checksum_of([path])
    if data and checksum != spec.checksum:  # slempose 0.1 stored the checksum of the graph alone.
        checksum = checksum_of([path, *(path.parent / name for name in data)])
    return replace(spec.with_checksum(checksum), layer=layer, normalisation=PIXEL_CONVENTIONS[spec.pixels])


def load(pinned: NetworkSpec) -> Network:
    with _reading(Path(pinned.name)):
        return _OnnxNetwork(pinned)


class _OnnxNetwork(Network):
    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        model = _up_to(onnx.load(spec.name), str(spec.layer))
        picture = model.graph.input[0]
        declared = picture.type.tensor_type
        self._input = picture.name
        self._dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
        shape = [axis.dim_value for axis in declared.shape.dim] or [0] * 4
        if len(shape) != 4 or self._dtype.kind != "f":
            raise InputError(
                f"{spec.name} must take a batch of pictures as floats, not {self._dtype} {shape}"
            )
        self._channels_last = shape[3] == 3 and shape[1] != 3
        height, width = shape[1:3] if self._channels_last else shape[2:]
        self.size = (width, height) if min(width, height) > 0 else None
        # Convolutional layers take any size that the user asks for, whatever the file declares.
        declared.ClearField("shape")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Pictures are described side by side.
        options.log_severity_level = _ONLY_FATAL_MESSAGES
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

    def run(self, image: Rgb) -> Activations:
        output = self._output(image)
        if output.ndim not in (1, 2, 3) or not np.isfinite(output).all():
            raise InputError(f"{self.spec.name} gives no finite vector, tokens or map, but {output.shape}")
        if output.ndim == 3:
            grid = output if self._map_has_channels_last else output.transpose(1, 2, 0)
            return Activations(grid, grid.mean(axis=(0, 1)))
        tokens = np.atleast_2d(output)
        return Activations(tokens.mean(axis=0)[None, None], tokens[0])

    def _output(self, image: Rgb) -> NDArray[np.float32]:
        batch = standardise(image, self.normalisation)
        batch = np.ascontiguousarray(
            batch.transpose(0, 2, 3, 1) if self._channels_last else batch, self._dtype
        )
        try:
            return np.atleast_1d(np.asarray(self._session.run(None, {self._input: batch})[0], np.float32))[0]
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise InputError(
                f"{self.spec.name} cannot give {self.spec.layer} for a picture of {image.shape[1]} x "
                f"{image.shape[0]}: check layer=NAME, and size=WIDTHxHEIGHT ({describe(error)})"
            ) from error

    @cached_property
    def _map_has_channels_last(self) -> bool:
        """Converters keep a channels-last input, but often not the layers' layout. Its proportions tell."""
        if not self._channels_last:
            return False
        width, height = self.size or _PROBE_SIZE
        shape = self._output(np.zeros((height, width, 3), np.uint8)).shape
        last, first = (abs(np.log(shape[i + 1] / shape[i] * height / width)) for i in (0, 1))
        return bool(last <= first)


def _up_to(model: Any, layer: str) -> Any:
    """The part of a model between its one input and `layer`, without the shapes that it declares inside."""
    graph = model.graph
    constants = {tensor.name for tensor in graph.initializer}
    if len(inputs := [each.name for each in graph.input if each.name not in constants]) != 1:
        raise ValueError(f"it has the inputs {inputs}, where one picture is expected")
    graph.ClearField("value_info")
    graph.ClearField("output")
    graph.output.append(onnx.helper.make_empty_tensor_value_info(layer))
    model.ir_version = max(model.ir_version, 4)  # Before that, every weight had to be an input too.
    return Extractor(model).extract_model(inputs, [layer])


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, OSError):
        raise
    except Exception as error:  # Those of protobuf, onnx and ONNX Runtime share no narrower base.
        raise FormatError(f"{path} is not an ONNX file that can be run: {describe(error)}") from error
