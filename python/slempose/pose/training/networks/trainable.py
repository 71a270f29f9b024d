"""A `Graph` as a PyTorch module, and back."""

from collections.abc import Callable, Collection
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from slempose.backbones.graph import INPUT, Floats, Graph, Layer
from slempose.backbones.runner import Runner
from slempose.pose.training.networks import winograd
from slempose.runtime import get_num_threads

_FILTER_SIZE = 0.08
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "": lambda maps: maps,
    "relu": torch.relu_,
    "gelu": functional.gelu,
    "hardswish": functional.hardswish,
    "hardsigmoid": functional.hardsigmoid,
}


class TrainableGraph(nn.Module):
    """Starts as the same function as `graph` on inputs like `sample`, whose channels come last.

    The layers up to those named `frozen` do not learn, and ONNX Runtime runs them.
    """

    def __init__(self, graph: Graph, sample: Floats, frozen: Collection[str] = ()) -> None:
        super().__init__()
        torch.set_num_threads(get_num_threads())
        self._graph = graph
        self._stem = Runner(graph.giving(list(frozen))) if frozen else None
        fixed = {layer.name for layer in self._stem.graph.layers} if self._stem else set()
        self._layers = [layer for layer in graph.layers if layer.name not in fixed]
        shapes = graph.shapes()
        self._learnt: dict[str, _Convolution | _Shift] = {}
        for layer in self._layers:
            if layer.operation == "convolve":
                normalised = layer.name not in graph.outputs and shapes[layer.name].side > 1
                self._learnt[layer.name] = _Convolution(layer, normalised)
            elif layer.operation == "shift":
                self._learnt[layer.name] = _Shift(layer)
        self.learnt = nn.ModuleList(self._learnt.values())
        with torch.no_grad():
            self(sample)

    def forward(self, inputs: Floats) -> list[Tensor]:
        """The outputs, each (batch, channels, rows, columns)."""
        known = zip(self._stem.graph.outputs, self._stem(inputs), strict=True) if self._stem else ()
        values = {
            name: torch.from_numpy(maps).permute(0, 3, 1, 2) for name, maps in [(INPUT, inputs), *known]
        }
        for layer in self._layers:
            maps = self._operate(layer, *(values[name] for name in layer.inputs))
            values[layer.name] = _ACTIVATIONS[layer.activation](maps)
        return [values[name].float() for name in self._graph.outputs]

    def _operate(self, layer: Layer, maps: Tensor, other: Tensor | None = None) -> Tensor:
        if other is not None:
            return maps + other if layer.operation == "add" else maps * other
        match layer.operation:
            case "pool":
                return functional.max_pool2d(maps, 3, 2, 1)
            case "enlarge":
                return functional.interpolate(maps, scale_factor=2.0)
            case "mean":
                return maps.mean((2, 3), keepdim=True)
        return self._learnt[layer.name](maps)

    def hidden_filters(self) -> list[nn.Parameter]:
        """Those that mix channels and are normalised afterwards, so that only their direction matters."""
        convolutions = (each for each in self.learnt if isinstance(each, _Convolution))
        return [each.filters for each in convolutions if each.norm and each.layer.groups == 1]

    @torch.no_grad()
    def graph(self) -> Graph:
        return self._graph.with_layers(*(each.exported() for each in self._learnt.values()))


class _Convolution(nn.Module):
    def __init__(self, layer: Layer, normalised: bool) -> None:
        super().__init__()
        self.layer = layer
        filters, biases = map(torch.tensor, layer.weights)
        self.filters = nn.Parameter(filters.permute(2, 3, 1, 0).contiguous())
        self.biases = None if normalised else nn.Parameter(biases)
        self.norm = nn.BatchNorm2d(len(biases), momentum=0.05) if normalised else None

    def forward(self, maps: Tensor) -> Tensor:
        if self.norm is None:
            return self._convolve(maps)
        if not self.norm.get_buffer("num_batches_tracked"):
            self._imitate(self.norm, maps)
        return self.norm(self._convolve(maps))

    def _convolve(self, maps: Tensor) -> Tensor:
        layer, tile = self.layer, winograd.tile_for(*maps.shape[2:])
        plain = (len(self.filters), layer.stride, layer.dilation, layer.groups) == (3, 1, 1, 1)
        # Winograd's transforms need all of float32's digits.
        if tile and plain and self.biases is None and not torch.is_autocast_enabled("cpu"):
            return winograd.convolve(maps.permute(0, 2, 3, 1), self.filters, tile).permute(0, 3, 1, 2)
        filters = self.filters.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
        geometry = layer.stride, layer.padding, layer.dilation, layer.groups
        return functional.conv2d(maps, filters, self.biases, *geometry)

    def _imitate(self, norm: nn.BatchNorm2d, maps: Tensor) -> None:
        """Set the normalisation so that it undoes itself on these maps, and give all filters one size."""
        variance, mean = torch.var_mean(self._convolve(maps), (0, 2, 3), correction=0)
        gain = _FILTER_SIZE / self.filters.square().mean((0, 1, 2)).sqrt().clamp(min=1e-6)
        self.filters.mul_(gain)
        norm.get_buffer("running_mean").copy_(mean * gain)
        norm.get_buffer("running_var").copy_(variance * gain**2)
        norm.weight.copy_((variance + norm.eps / gain**2).sqrt())
        norm.bias.copy_(mean + torch.tensor(self.layer.weights[1]))

    def exported(self) -> Layer:
        filters, biases = self.filters.detach(), self.get_parameter("norm.bias" if self.norm else "biases")
        if self.norm:
            scale = self.norm.weight / (self.norm.get_buffer("running_var") + self.norm.eps).sqrt()
            filters, biases = filters * scale, biases - scale * self.norm.get_buffer("running_mean")
        arrays = filters.permute(3, 2, 0, 1).numpy().copy(), biases.detach().numpy().copy()
        return replace(self.layer, filters=arrays[0], biases=arrays[1], bounds=None)


class _Shift(nn.Module):
    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.layer = layer
        self.biases = nn.Parameter(torch.tensor(layer.biases))

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.biases.to(maps.dtype)

    def exported(self) -> Layer:
        return replace(self.layer, biases=self.biases.detach().numpy().copy(), bounds=None)
