"""The layers of the networks that training starts from. Backbones use the names of timm's weights."""

from slempose.backbones.builder import Builder, Weights, mobilenet_stages
from slempose.backbones.graph import INPUT, Activation, Floats, Graph, Shape

MAPS, VISIBILITY, BOXES = "scores", "visibility", "boxes"
"""The names of output layers."""
SIDES = ("left edge", "top edge", "right edge", "bottom edge")
"""The maps that follow the joints': where the subject touches each side of its box."""
RESNET_STEM, RESNET_FEATURES = "layer1.1", "middle"
MOBILENET_STEM = ("blocks.2.2", "blocks.4.1")
TOKEN_FEATURES = "near.sum"


def resnet_poses(weights: Weights, places: Floats, maps: int, *, deeper: bool = True) -> Graph:
    """ResNet-18 without its last block, and a top-down path. Each position of `maps` scores 2 x 2 cells.

    `places` is a bias for each position, by which it tells the subject in the middle from its neighbours.
    `deeper` gives the two coarse levels a second block, since telling left from right takes the whole body.
    """
    net = Builder(Shape(3, 16 * places.shape[-1]), weights)
    stages = [net.resnet_stem()]
    for stage, stride in ((1, 1), (2, 2), (3, 2)):
        stages.append(net.residual(f"layer{stage}.1", net.residual(f"layer{stage}.0", stages[-1], stride)))
    coarse = net.residual(
        "context", net.convolve("from4", net.residual("layer4.0", stages[3], 2), 128, 1, "relu")
    )
    coarse = net.residual("whole", coarse) if deeper else coarse
    placed = net.apply(
        "places", "shift", _merged(net, 3, stages[3], coarse), activation="relu", biases=places
    )
    placed = net.residual("limbs", placed) if deeper else placed
    fine = _merged(
        net, 2, stages[2], net.convolve("narrow", net.residual(RESNET_FEATURES, placed), 64, 3), "relu"
    )
    return net.graph(net.convolve(MAPS, net.convolve("fine", fine, 64, 3, "relu"), 4 * maps))


def token_poses(weights: Weights, features: int, places: Floats, maps: int, *, deeper: bool = False) -> Graph:
    """A head for a frozen transformer's tokens. Each scores 4 x 4 cells. A `deeper` one sees further."""
    width, side, _ = places.shape
    net = Builder(Shape(features, side), weights)
    hidden = net.apply(
        "places", "shift", net.convolve("narrow", INPUT, width), activation="gelu", biases=places
    )
    for name, dilation in [("local", 1), ("limb", 2), ("whole", 4)] * deeper + [("far", 2), ("near", 1)]:
        path = net.convolve(name, hidden, width, 3, "gelu", dilation=dilation)
        hidden = net.apply(f"{name}.sum", "add", hidden, path)
    return net.graph(net.convolve(MAPS, hidden, 16 * maps))


def mobilenet_boxes(weights: Weights, side: int) -> Graph:
    """MobileNetV3-Large, and a top-down path to a box every 8 pixels."""
    net = Builder(Shape(3, side), weights)
    stages = mobilenet_stages(net)
    coarse = net.residual("context", net.convolve("from5", stages[5], 128, 1, "relu"))
    middle = net.residual("middle", _merged(net, 4, stages[4], net.convolve("narrow5", coarse, 64), "relu"))
    fine = _merged(net, 2, stages[2], net.convolve("narrow4", middle, 32), "relu")
    return net.graph(net.convolve(BOXES, net.convolve("fine", fine, 32, 3, "relu"), 5))


def _merged(net: Builder, level: int, fine: str, coarse: str, activation: Activation = "") -> str:
    """One step down a feature pyramid (Lin et al., CVPR 2017)."""
    lateral = net.convolve(f"from{level}", fine, net.channels(coarse))
    enlarged = net.apply(f"enlarged{level}", "enlarge", coarse)
    return net.apply(f"merged{level}", "add", lateral, enlarged, activation=activation)
