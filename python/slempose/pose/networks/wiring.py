"""The layers of `fast`, described once for PyTorch, which trains them, and OpenCV, which runs them.

ResNet-18 (He et al., CVPR 2016) without its last block, then a top-down path as in a feature pyramid
(Lin et al., CVPR 2017). The backbone's layers have the names of timm's weights.
"""

from typing import NamedTuple, Protocol, TypeVar

SIZE = 160
CELLS = 40
SUBCELLS = 2
"""The last layer scores 2 x 2 cells at each of its positions."""
PLACES_SHAPE = (128, SIZE // 16, SIZE // 16)
"""A learnt bias per position, by which the network tells the subject in the middle from its neighbours."""

Maps = TypeVar("Maps")


class Layer(NamedTuple):
    outputs: int
    inputs: int
    kernel: int
    stride: int = 1

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.outputs, self.inputs, self.kernel, self.kernel


class Operations(Protocol[Maps]):
    def convolve(self, name: str, maps: Maps) -> Maps: ...
    def add(self, first: Maps, second: Maps) -> Maps: ...
    def relu(self, maps: Maps) -> Maps: ...
    def pool(self, maps: Maps) -> Maps: ...
    def enlarge(self, maps: Maps) -> Maps: ...
    def add_places(self, maps: Maps) -> Maps: ...


_BLOCKS = {
    **{"layer1.0": (64, 64), "layer1.1": (64, 64), "layer2.0": (128, 64), "layer2.1": (128, 128)},
    **{"layer3.0": (256, 128), "layer3.1": (256, 256), "layer4.0": (512, 256)},
}


def layers(maps: int) -> dict[str, Layer]:
    """Every convolution of a network that gives `maps` heat maps."""
    found = {"conv1": Layer(64, 3, 7, 2)}
    for block, (outputs, inputs) in _BLOCKS.items():
        found[f"{block}.conv1"] = Layer(outputs, inputs, 3, outputs // inputs)
        found[f"{block}.conv2"] = Layer(outputs, outputs, 3)
        if outputs != inputs:
            found[f"{block}.downsample.0"] = Layer(outputs, inputs, 1, 2)
    found |= {"from4": Layer(128, 512, 1), "from3": Layer(128, 256, 1), "from2": Layer(64, 128, 1)}
    for block in ("context", "middle"):
        found |= {f"{block}.conv1": Layer(128, 128, 3), f"{block}.conv2": Layer(128, 128, 3)}
    return found | {
        "narrow": Layer(64, 128, 3),
        "fine": Layer(64, 64, 3),
        "scores": Layer(maps * SUBCELLS**2, 64, 1),
    }


def forward(do: Operations[Maps], pixels: Maps) -> Maps:
    def block(name: str, maps: Maps) -> Maps:
        path = do.convolve(f"{name}.conv2", do.relu(do.convolve(f"{name}.conv1", maps)))
        widens = name in _BLOCKS and len(set(_BLOCKS[name])) == 2
        return do.relu(do.add(path, do.convolve(f"{name}.downsample.0", maps) if widens else maps))

    first = block("layer1.1", block("layer1.0", do.pool(do.relu(do.convolve("conv1", pixels)))))
    second = block("layer2.1", block("layer2.0", first))
    third = block("layer3.1", block("layer3.0", second))
    coarse = block("context", do.relu(do.convolve("from4", block("layer4.0", third))))
    middle = block("middle", do.relu(do.add_places(do.add(do.convolve("from3", third), do.enlarge(coarse)))))
    fine = do.relu(do.add(do.convolve("from2", second), do.enlarge(do.convolve("narrow", middle))))
    return do.convolve("scores", do.relu(do.convolve("fine", fine)))
