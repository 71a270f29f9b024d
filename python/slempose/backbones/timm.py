"""ResNet and MobileNetV3, run from weights in timm's layout, without needing timm or torchvision.

He et al., CVPR 2016; Howard et al., ICCV 2019.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from slempose.backbones.network import Activations, Network, standardise
from slempose.backbones.running import inference
from slempose.backbones.spec import NetworkSpec
from slempose.io.images import Rgb

_BATCH_NORM_EPSILON = 1e-5

Layer = Callable[[Tensor], Tensor]


class _Convolution(NamedTuple):
    filters: Tensor
    bias: Tensor
    stride: int

    def __call__(self, x: Tensor) -> Tensor:
        padding, groups = self.filters.shape[-1] // 2, x.shape[1] // self.filters.shape[1]
        return functional.conv2d(x, self.filters, self.bias, self.stride, padding, groups=groups)


class _Weights:
    """Hands out each weight once, so that a missing one and one that no layer takes are both noticed."""

    def __init__(self, weights: Mapping[str, Tensor], precision: str) -> None:
        self.dtype = getattr(torch, precision)
        self._left = dict(weights)

    def has(self, layer: str) -> bool:
        return f"{layer}.weight" in self._left

    def blocks(self, stage: str, layer: str) -> Iterator[tuple[int, str]]:
        """The number and name of each block of a stage, which has at least one."""
        number = 0
        while number == 0 or self.has(f"{stage}.{number}.{layer}"):
            yield number, f"{stage}.{number}"
            number += 1

    def convolution(self, name: str, norm: str | None = None, stride: int = 1) -> _Convolution:
        """The batch normalisation `norm` is folded into it."""
        filters = self._take(f"{name}.weight")
        if norm is None:
            bias = self._take(f"{name}.bias")
        else:
            deviation = (self._take(f"{norm}.running_var") + _BATCH_NORM_EPSILON).sqrt()
            scale = self._take(f"{norm}.weight") / deviation
            filters = filters * scale[:, None, None, None]
            bias = self._take(f"{norm}.bias") - scale * self._take(f"{norm}.running_mean")
        filters = filters.to(self.dtype).contiguous(memory_format=torch.channels_last)
        return _Convolution(filters, bias.to(self.dtype), stride)

    def check_all_taken(self) -> None:
        for name in self._left:
            if not name.startswith(("fc.", "classifier.")) and not name.endswith("num_batches_tracked"):
                raise ValueError(f"its architecture has no place for the weight {name}")

    def _take(self, name: str) -> Tensor:
        if name not in self._left:
            raise ValueError(f"its weight {name} is missing")
        return self._left.pop(name).float()


class _Residual:
    def __init__(self, weights: _Weights, name: str, stride: int) -> None:
        strides = (1, stride, 1) if weights.has(f"{name}.conv3") else (stride, 1)
        self._path = [
            weights.convolution(f"{name}.conv{i}", f"{name}.bn{i}", step) for i, step in enumerate(strides, 1)
        ]
        self._shortcut = None
        if stride > 1 or weights.has(f"{name}.downsample.0"):
            self._shortcut = weights.convolution(f"{name}.downsample.0", f"{name}.downsample.1", stride)

    def __call__(self, x: Tensor) -> Tensor:
        y = x
        for convolution in self._path[:-1]:
            y = convolution(y).relu_()
        return self._path[-1](y).add_(self._shortcut(x) if self._shortcut else x).relu_()


class _InvertedResidual:
    """Widens, filters each channel, weighs the channels by squeeze and excitation, and narrows again."""

    def __init__(self, weights: _Weights, name: str, stride: int, activate: Layer) -> None:
        names = (
            ["conv_pw", "conv_dw", "conv_pwl"] if weights.has(f"{name}.conv_pwl") else ["conv_dw", "conv_pw"]
        )
        self._path = [
            weights.convolution(f"{name}.{layer}", f"{name}.bn{i}", stride if layer == "conv_dw" else 1)
            for i, layer in enumerate(names, 1)
        ]
        excitation = (f"{name}.se.conv_reduce", f"{name}.se.conv_expand")
        self._excitation = [*map(weights.convolution, excitation)] if weights.has(excitation[0]) else []
        self._activate, self._stride = activate, stride

    def __call__(self, x: Tensor) -> Tensor:
        y = x
        for convolution in self._path[:-1]:
            y = self._activate(convolution(y))
        if self._excitation:
            reduce, expand = self._excitation
            y = y.mul_(functional.hardsigmoid(expand(reduce(y.mean((2, 3), keepdim=True)).relu_())))
        y = self._path[-1](y)
        return y.add_(x) if self._stride == 1 and y.shape == x.shape else y


class _Sequential(Network):
    def __init__(self, spec: NetworkSpec, weights: _Weights, layers: list[Layer], head: list[Layer]) -> None:
        super().__init__(spec)
        weights.check_all_taken()
        self._dtype, self._layers, self._head = weights.dtype, layers, head

    def run(self, image: Rgb) -> Activations:
        with inference():
            x = torch.from_numpy(standardise(image, self.normalisation)).to(self._dtype)
            for layer in self._layers:
                x = layer(x)
            summary = x.float().mean((2, 3), keepdim=True)
            for layer in self._head:
                summary = layer(summary.to(self._dtype))
        return Activations(x[0].permute(1, 2, 0).float().numpy(), summary.flatten().float().numpy())


def _resnet(spec: NetworkSpec, tensors: Mapping[str, Tensor]) -> Network:
    weights = _Weights(tensors, spec.precision)
    layers: list[Layer] = [weights.convolution("conv1", "bn1", 2), torch.nn.MaxPool2d(3, 2, 1), torch.relu_]
    for stage, stride in enumerate((1, 2, 2, 2), 1):
        for number, name in weights.blocks(f"layer{stage}", "conv1"):
            layers.append(_Residual(weights, name, 1 if number else stride))
    return _Sequential(spec, weights, layers, [])


def _mobilenet(spec: NetworkSpec, tensors: Mapping[str, Tensor]) -> Network:
    weights, swish = _Weights(tensors, spec.precision), torch.nn.Hardswish(inplace=True)
    layers: list[Layer] = [weights.convolution("conv_stem", "bn1", 2), swish]
    for stage, stride in enumerate((1, 2, 2, 2, 1, 2)):
        for number, name in weights.blocks(f"blocks.{stage}", "conv_dw"):
            activate = torch.relu_ if stage < 3 else swish
            layers.append(_InvertedResidual(weights, name, 1 if number else stride, activate))
    layers += [weights.convolution("blocks.6.0.conv", "blocks.6.0.bn1"), swish]
    return _Sequential(spec, weights, layers, [weights.convolution("conv_head"), swish])


ARCHITECTURES = {f"resnet{depth}": _resnet for depth in (18, 34, 50, 101, 152)} | {
    "mobilenetv3_large_100": _mobilenet
}
