"""Any layer of any ONNX file, run by OpenCV."""

import threading
from pathlib import Path

import cv2
import numpy as np

from slempose.backbones.network import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    Activations,
    Network,
    file_checksum,
    standardise,
)
from slempose.errors import FormatError, InputError, describe
from slempose.io.images import Rgb

# Name: the mean and deviation of red, green and blue from 0 to 1, and whether blue comes first.
PIXEL_CONVENTIONS = {
    "imagenet": (IMAGENET_MEAN, IMAGENET_STD, False),
    "caffe": ((123.68 / 255, 116.779 / 255, 103.939 / 255), (1 / 255,) * 3, True),
    "unit": ((0.0,) * 3, (1.0,) * 3, False),
}


def _as_output(layer: str) -> bytes:
    """Appended to a model, this declares the layer an output, which stops OpenCV from fusing it away.

    Protocol buffers merge when concatenated. The fields are ValueInfo.name, Graph.output and Model.graph.
    """
    # OpenCV 4 also insists on a type: a tensor of floats, whose shape it does not check.
    kind = _field(2, _field(1, b"\x08\x01\x12\x00")) if cv2.getVersionMajor() < 5 else b""
    return _field(7, _field(12, _field(1, layer.encode()) + kind))


def _field(number: int, content: bytes) -> bytes:
    digits = [len(content) >> shift & 127 for shift in range(0, len(content).bit_length(), 7)]
    return bytes([number << 3 | 2, *(digit | 128 for digit in digits[:-1]), digits[-1]]) + content


class OnnxNetwork(Network):
    def __init__(self, path: Path, layer: str | None, pixels: str) -> None:
        self.checksum = file_checksum(path)
        self._path = path
        self._layer = layer
        self._pixels = pixels
        self._lock = threading.Lock()
        try:
            model = path.read_bytes() + (_as_output(layer) if layer else b"")
            self._net = cv2.dnn.readNetFromONNX(np.frombuffer(model, np.uint8))
        except cv2.error as error:
            problem = "is not an ONNX file that OpenCV reads" + f", or has no layer {layer}" * bool(layer)
            raise FormatError(f"{path} {problem} ({describe(error)})") from error

    def run(self, image: Rgb) -> Activations:
        mean, std, blue_first = PIXEL_CONVENTIONS[self._pixels]
        batch = standardise(image, mean, std)
        try:
            with self._lock:
                self._net.setInput(np.ascontiguousarray(batch[:, ::-1] if blue_first else batch))
                outputs = np.array(self._net.forward(self._layer or ""), np.float32)
        except cv2.error as error:
            raise InputError(
                f"{self._path} cannot give {self._layer or 'its output'} for a picture of {image.shape[1]} x "
                f"{image.shape[0]}: check layer=NAME, and size=WIDTHxHEIGHT ({describe(error)})"
            ) from error
        if not outputs.ndim:
            raise InputError(f"{self._path} has no layer {self._layer}: name one of its nodes' outputs")
        output = outputs[0]
        if output.ndim not in (1, 2, 3) or not np.isfinite(output).all():
            raise InputError(f"{self._path} does not give a finite vector, tokens or map, but {output.shape}")
        if output.ndim == 3:
            return Activations(output.transpose(1, 2, 0), output.mean(axis=(1, 2)))
        tokens = np.atleast_2d(output)
        return Activations(tokens.mean(axis=0)[None, None], tokens[0])
