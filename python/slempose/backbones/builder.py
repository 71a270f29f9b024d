"""Putting a `Graph` together, with the parts of ResNet and MobileNetV3 under the names that timm uses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from slempose.backbones.graph import INPUT, Activation, Floats, Graph, Layer, Operation, Shape

Weights = Callable[[str, tuple[int, int, int]], tuple[Floats, Floats]]
"""The filters and biases of a layer, from its name and its outputs, inputs and kernel."""

# Each block's kernel, expansion, outputs and squeezed width (0 for none), stage by stage.
_MOBILENET = (
    ((3, 64, 24, 0), (3, 72, 24, 0)),
    ((5, 72, 40, 24), (5, 120, 40, 32), (5, 120, 40, 32)),
    ((3, 240, 80, 0), (3, 200, 80, 0), (3, 184, 80, 0), (3, 184, 80, 0)),
    ((3, 480, 112, 120), (3, 672, 112, 168)),
    ((5, 672, 160, 168), (5, 960, 160, 240), (5, 960, 160, 240)),
)


@dataclass
class Builder:
    """Each method adds layers, and returns the name of the last."""

    input: Shape
    weights: Weights
    layers: list[Layer] = field(default_factory=list)

    def convolve(
        self,
        name: str,
        source: str,
        outputs: int | None,
        kernel: int = 1,
        activation: Activation = "",
        *,
        stride: int = 1,
        dilation: int = 1,
    ) -> str:
        """With no `outputs`, each channel is filtered by itself."""
        channels = self.channels(source)
        groups = 1 if outputs else channels
        weights = self.weights(name, (outputs or channels, channels // groups, kernel))
        self.layers.append(Layer(name, "convolve", (source,), activation, *weights, stride, dilation, groups))
        return name

    def apply(
        self,
        name: str,
        operation: Operation,
        *sources: str,
        activation: Activation = "",
        biases: Floats | None = None,
    ) -> str:
        self.layers.append(Layer(name, operation, sources, activation, biases=biases))
        return name

    def resnet_stem(self, width: int = 64) -> str:
        return self.apply("pool", "pool", self.convolve("conv1", INPUT, width, 7, "relu", stride=2))

    def residual(self, name: str, source: str, stride: int = 1, widths: Sequence[int] = ()) -> str:
        """ResNet's block (He et al., CVPR 2016): the basic one given two `widths`, a bottleneck given three.

        By default it is basic, and widens by as much as it shrinks.
        """
        widths = widths or [stride * self.channels(source)] * 2
        shapes = ((3, stride), (3, 1)) if len(widths) == 2 else ((1, 1), (3, stride), (1, 1))
        path = source
        for number, (width, (kernel, step)) in enumerate(zip(widths, shapes, strict=True), 1):
            activation: Activation = "relu" if number < len(widths) else ""
            path = self.convolve(f"{name}.conv{number}", path, width, kernel, activation, stride=step)
        if stride > 1 or widths[-1] != self.channels(source):
            source = self.convolve(f"{name}.downsample.0", source, widths[-1], stride=stride)
        return self.apply(name, "add", path, source, activation="relu")

    def channels(self, name: str) -> int:
        return self.graph(name).shapes()[name].channels

    def graph(self, output: str) -> Graph:
        return Graph(self.input, tuple(self.layers), (output,))


def mobilenet_stages(net: Builder) -> dict[int, str]:
    """Adds MobileNetV3-Large (Howard et al., ICCV 2019). Returns the last layer of the stages 1 to 5."""
    stem = net.convolve("conv_stem", INPUT, 16, 3, "hardswish", stride=2)
    first = net.convolve("blocks.0.0.conv_pw", net.convolve("blocks.0.0.conv_dw", stem, None, 3, "relu"), 16)
    maps, stages = net.apply("blocks.0.0", "add", first, stem), {}
    for stage, blocks in enumerate(_MOBILENET, 1):
        activation: Activation = "relu" if stage < 3 else "hardswish"
        for number, (kernel, expanded, outputs, squeezed) in enumerate(blocks):
            name, stride = f"blocks.{stage}.{number}", 1 if number or stage == 4 else 2
            path = net.convolve(f"{name}.conv_pw", maps, expanded, 1, activation)
            path = net.convolve(f"{name}.conv_dw", path, None, kernel, activation, stride=stride)
            if squeezed:
                gate = net.convolve(
                    f"{name}.se.conv_reduce", net.apply(f"{name}.mean", "mean", path), squeezed, 1, "relu"
                )
                gate = net.convolve(f"{name}.se.conv_expand", gate, expanded, 1, "hardsigmoid")
                path = net.apply(f"{name}.gated", "multiply", path, gate)
            path = net.convolve(f"{name}.conv_pwl", path, outputs)
            maps = stages[stage] = net.apply(name, "add", path, maps) if number else path
    return stages
