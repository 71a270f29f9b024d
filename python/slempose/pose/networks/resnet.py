"""The network of `fast` in PyTorch, for training."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from slempose.pose.networks import wiring
from slempose.pose.networks.compact import CompactNetwork
from slempose.pose.networks.learning import waves

# Edges and textures need no more training, and skipping their gradients saves a third of the time.
_FROZEN = ("conv1", "layer1.")
_FILTER_SIZE = 0.08


class _Convolution(nn.Module):
    def __init__(self, layer: wiring.Layer, normalised: bool) -> None:
        super().__init__()
        self.filters = nn.Conv2d(
            layer.inputs, layer.outputs, layer.kernel, layer.stride, layer.kernel // 2, bias=not normalised
        )
        self.norm = nn.BatchNorm2d(layer.outputs) if normalised else None

    def forward(self, maps: Tensor) -> Tensor:
        return self.norm(self.filters(maps)) if self.norm else self.filters(maps)

    def folded(self) -> tuple[Tensor, Tensor]:
        """Filters and biases that include the normalisation."""
        if self.norm is None:
            return self.filters.weight, self.filters.get_parameter("bias")
        scale = self.norm.weight / (self.norm.get_buffer("running_var") + self.norm.eps).sqrt()
        shift = self.norm.bias - scale * self.norm.get_buffer("running_mean")
        return self.filters.weight * scale[:, None, None, None], shift

    def imitate(self, filters: Tensor, biases: Tensor, sample: Tensor) -> None:
        """The inverse of `folded`: on inputs like `sample`, training starts from the same function."""
        if self.norm is None:
            self.filters.load_state_dict({"weight": filters, "bias": biases})
            return
        outputs = functional.conv2d(sample, filters, biases, self.filters.stride, self.filters.padding)
        self.norm.weight.copy_(outputs.std(dim=(0, 2, 3)))
        self.norm.bias.copy_(outputs.mean(dim=(0, 2, 3)))
        sizes = filters.square().mean(dim=(1, 2, 3), keepdim=True).sqrt().clamp(min=1e-12)
        self.filters.weight.copy_(filters * _FILTER_SIZE / sizes)
        self.norm.momentum, momentum = 1.0, self.norm.momentum
        self(sample)  # sets the running statistics
        self.norm.momentum = momentum


class TrainableNetwork(nn.Module):
    def __init__(self, maps: int) -> None:
        super().__init__()
        self._layers = {
            name: _Convolution(layer, normalised=name != "scores" and not name.startswith(_FROZEN))
            for name, layer in wiring.layers(maps).items()
        }
        self.convolutions = nn.ModuleList(self._layers.values()).to(memory_format=torch.channels_last)
        self.places = nn.Parameter(0.7 * waves(*wiring.PLACES_SHAPE[:2]))
        for name, layer in self._layers.items():
            layer.requires_grad_(not name.startswith(_FROZEN))
        self._to_imitate: dict[str, tuple[Tensor, Tensor]] = {}

    @torch.no_grad()
    def adopt_imagenet(self, weights: Mapping[str, Tensor]) -> None:
        """Start the backbone from a ResNet-18 in timm's layout."""
        for name, shape in wiring.layers(1).items():
            if not name.startswith(("conv1", "layer")):
                continue
            norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
            fields = ("weight", "bias", "running_mean", "running_var")
            state = {f"norm.{field}": weights[f"{norm}.{field}"] for field in fields}
            layer = self._layers[name]
            loaded = layer if layer.norm else _Convolution(shape, normalised=True)
            loaded.load_state_dict(state | {"filters.weight": weights[f"{name}.weight"]})
            if loaded is not layer:
                layer.filters.load_state_dict(dict(zip(("weight", "bias"), loaded.folded(), strict=True)))

    @torch.no_grad()
    def adopt_trained(self, earlier: CompactNetwork, shared: Mapping[int, int], sample: Tensor) -> None:
        """Start from an earlier model. `shared` gives its map for each of ours that it has."""
        self._to_imitate = {
            name: (torch.tensor(filters), torch.tensor(earlier.biases[name]))
            for name, filters in earlier.filters().items()
        }
        block = wiring.SUBCELLS**2
        for ours, theirs in zip(self._layers["scores"].folded(), self._to_imitate.pop("scores"), strict=True):
            for new, old in shared.items():
                ours[new * block : (new + 1) * block] = theirs[old * block : (old + 1) * block]
        self.places.copy_(torch.tensor(earlier.places))
        self(sample)

    def forward(self, pixels: Tensor) -> Tensor:
        return functional.pixel_shuffle(wiring.forward(self, pixels), wiring.SUBCELLS)

    def convolve(self, name: str, maps: Tensor) -> Tensor:
        if name in self._to_imitate:
            self._layers[name].imitate(*self._to_imitate.pop(name), maps)
        return self._layers[name](maps)

    def add(self, first: Tensor, second: Tensor) -> Tensor:
        return first + second

    def relu(self, maps: Tensor) -> Tensor:
        return maps.relu_()

    def pool(self, maps: Tensor) -> Tensor:
        return functional.max_pool2d(maps, 3, 2, 1)

    def enlarge(self, maps: Tensor) -> Tensor:
        return functional.interpolate(maps, scale_factor=2.0)

    def add_places(self, maps: Tensor) -> Tensor:
        return maps + self.places.to(maps.dtype)

    @torch.no_grad()
    def export(self, maps: int) -> CompactNetwork:
        """With only the first `maps` heat maps."""
        folded = {name: layer.folded() for name, layer in self._layers.items()}
        filters, biases = ({name: pair[i].detach().numpy() for name, pair in folded.items()} for i in (0, 1))
        for arrays in (filters, biases):
            arrays["scores"] = arrays["scores"][: maps * wiring.SUBCELLS**2]
        return CompactNetwork.quantise(filters, biases, self.places.detach().numpy())
