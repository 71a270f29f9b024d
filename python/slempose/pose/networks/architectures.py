"""The layers of the networks that training starts from. Backbones use the names of timm's weights."""

from collections.abc import Callable
from dataclasses import dataclass, field

from slempose.pose.networks.graph import INPUT, Activation, Floats, Graph, Layer, Operation, Shape

MAPS, VISIBILITY, BOXES = "scores", "visibility", "boxes"
"""The names of output layers."""
SIDES = ("left edge", "top edge", "right edge", "bottom edge")
"""The maps that follow the joints': where the subject touches each side of its box."""
RESNET_STEM, RESNET_FEATURES = "layer1.1", "middle"
MOBILENET_STEM = ("blocks.2.2", "blocks.4.1")
TOKEN_FEATURES = "near.sum"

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
class _Builder:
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

    def residual(self, name: str, source: str, stride: int = 1) -> str:
        """ResNet's basic block (He et al., CVPR 2016), which widens by as much as it shrinks."""
        width = stride * self.channels(source)
        inner = self.convolve(f"{name}.conv1", source, width, 3, "relu", stride=stride)
        path = self.convolve(f"{name}.conv2", inner, width, 3)
        if stride > 1:
            source = self.convolve(f"{name}.downsample.0", source, width, stride=stride)
        return self.apply(name, "add", path, source, activation="relu")

    def merged(self, level: int, fine: str, coarse: str, activation: Activation = "") -> str:
        """One step down a feature pyramid (Lin et al., CVPR 2017)."""
        lateral = self.convolve(f"from{level}", fine, self.channels(coarse))
        enlarged = self.apply(f"enlarged{level}", "enlarge", coarse)
        return self.apply(f"merged{level}", "add", lateral, enlarged, activation=activation)

    def channels(self, name: str) -> int:
        return self.graph(name).shapes()[name].channels

    def graph(self, output: str) -> Graph:
        return Graph(self.input, tuple(self.layers), (output,))


def resnet_poses(weights: Weights, places: Floats, maps: int) -> Graph:
    """ResNet-18 without its last block, and a top-down path. Each position of `maps` scores 2 x 2 cells.

    `places` is a bias for each position, by which it tells the subject in the middle from its neighbours.
    """
    net = _Builder(Shape(3, 16 * places.shape[-1]), weights)
    stages = [net.apply("pool", "pool", net.convolve("conv1", INPUT, 64, 7, "relu", stride=2))]
    for stage, stride in ((1, 1), (2, 2), (3, 2)):
        stages.append(net.residual(f"layer{stage}.1", net.residual(f"layer{stage}.0", stages[-1], stride)))
    coarse = net.residual(
        "context", net.convolve("from4", net.residual("layer4.0", stages[3], 2), 128, 1, "relu")
    )
    placed = net.apply("places", "shift", net.merged(3, stages[3], coarse), activation="relu", biases=places)
    fine = net.merged(
        2, stages[2], net.convolve("narrow", net.residual(RESNET_FEATURES, placed), 64, 3), "relu"
    )
    return net.graph(net.convolve(MAPS, net.convolve("fine", fine, 64, 3, "relu"), 4 * maps))


def token_poses(weights: Weights, features: int, places: Floats, maps: int) -> Graph:
    """A head for a frozen transformer's tokens. Each scores 4 x 4 cells."""
    width, side, _ = places.shape
    net = _Builder(Shape(features, side), weights)
    hidden = net.apply(
        "places", "shift", net.convolve("narrow", INPUT, width), activation="gelu", biases=places
    )
    for name, dilation in (("far", 2), ("near", 1)):
        path = net.convolve(name, hidden, width, 3, "gelu", dilation=dilation)
        hidden = net.apply(f"{name}.sum", "add", hidden, path)
    return net.graph(net.convolve(MAPS, hidden, 16 * maps))


def mobilenet_boxes(weights: Weights, side: int) -> Graph:
    """MobileNetV3-Large (Howard et al., ICCV 2019), and a top-down path to a box every 8 pixels."""
    net = _Builder(Shape(3, side), weights)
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
    coarse = net.residual("context", net.convolve("from5", stages[5], 128, 1, "relu"))
    middle = net.residual("middle", net.merged(4, stages[4], net.convolve("narrow5", coarse, 64), "relu"))
    fine = net.merged(2, stages[2], net.convolve("narrow4", middle, 32), "relu")
    return net.graph(net.convolve(BOXES, net.convolve("fine", fine, 32, 3, "relu"), 5))
