"""ResNets and MobileNetV3 from weights in timm's layout, without needing timm or torchvision."""

import itertools
import re
from collections.abc import Mapping

import numpy as np

from slempose.backbones.builder import Builder, mobilenet_stages
from slempose.backbones.graph import Floats, Shape
from slempose.backbones.network import Activations, Network, standardise
from slempose.backbones.runner import Runner
from slempose.backbones.spec import NetworkSpec
from slempose.io.images import Rgb

_MOBILENET = "mobilenetv3_large_100"
ARCHITECTURES = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152", _MOBILENET)

_BATCH_NORM_EPSILON = 1e-5
_INPUT = Shape(3, 224)


class TimmWeights:
    """A builder's `Weights`, with each batch normalisation folded into its convolution.

    Raises ValueError for a weight that is missing or has another shape.
    """

    def __init__(self, arrays: Mapping[str, Floats]) -> None:
        self._arrays = arrays
        self._unused = set(arrays)

    def __call__(self, name: str, shape: tuple[int, int, int]) -> tuple[Floats, Floats]:
        filters = self._take(f"{name}.weight")
        if filters.shape != (*shape, shape[-1]):
            raise ValueError(f"its layer {name} has another shape")
        if f"{name}.bias" in self._arrays:
            return filters, self._take(f"{name}.bias")
        norm = _normalisation_of(name)
        scale = self._take(f"{norm}.weight") / np.sqrt(
            self._take(f"{norm}.running_var") + _BATCH_NORM_EPSILON
        )
        biases = self._take(f"{norm}.bias") - scale * self._take(f"{norm}.running_mean")
        return filters * scale[:, None, None, None], biases

    def has(self, layer: str) -> bool:
        return f"{layer}.weight" in self._arrays

    def width(self, layer: str) -> int:
        return len(self._take(f"{layer}.weight"))

    def check_all_used(self) -> None:
        for name in sorted(self._unused):
            if not name.startswith(("fc.", "classifier.")) and not name.endswith("num_batches_tracked"):
                raise ValueError(f"its architecture has no place for the weight {name}")

    def _take(self, name: str) -> Floats:
        if name not in self._arrays:
            raise ValueError(f"its weight {name} is missing")
        self._unused.discard(name)
        return self._arrays[name]


class TimmNetwork(Network):
    """Runs in single precision, whatever its spec asks for."""

    def __init__(self, spec: NetworkSpec, architecture: str, arrays: Mapping[str, Floats]) -> None:
        super().__init__(spec)
        weights = TimmWeights(arrays)
        net = Builder(_INPUT, weights)
        if architecture == _MOBILENET:
            grid = net.convolve("blocks.6.0.conv", mobilenet_stages(net)[5], 960, 1, "hardswish")
            summary = net.convolve("conv_head", net.apply("mean", "mean", grid), 1280, 1, "hardswish")
        else:
            grid = _resnet(net, weights)
            summary = net.apply("mean", "mean", grid)
        weights.check_all_used()
        self._runner = Runner(net.graph(summary).giving([grid, summary]))

    def run(self, image: Rgb) -> Activations:
        grid, summary = self._runner(standardise(image, self.normalisation).transpose(0, 2, 3, 1))
        return Activations(grid[0], summary.ravel())


def _resnet(net: Builder, weights: TimmWeights) -> str:
    """As deep and as wide as its weights are."""
    maps = net.resnet_stem(weights.width("conv1"))
    for stage, stride in enumerate((1, 2, 2, 2), 1):
        for number in itertools.count():
            block = f"layer{stage}.{number}"
            if number and not weights.has(f"{block}.conv1"):
                break
            depth = 3 if weights.has(f"{block}.conv3") else 2
            widths = [weights.width(f"{block}.conv{i + 1}") for i in range(depth)]
            maps = net.residual(block, maps, 1 if number else stride, widths)
    return maps


def _normalisation_of(convolution: str) -> str:
    """MobileNet numbers a block's normalisations in order, and its first block does not expand."""
    order = ["stem", "dw", "pw"] if convolution.startswith("blocks.0") else ["stem", "pw", "dw", "pwl"]
    numbered = re.sub(r"conv(_(\w+))?$", lambda end: f"conv{order.index(end[2] or 'stem') or 1}", convolution)
    return numbered.replace("conv", "bn").replace("downsample.0", "downsample.1")
