"""ResNets in timm's and torchvision's layout of weights, without needing either (He et al., CVPR 2016)."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import torch
from torch.nn import functional

from slempose.backbones.network import Activations, Network, standardise
from slempose.backbones.running import inference
from slempose.io.images import Rgb

ARCHITECTURES = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152")
_BATCH_NORM_EPSILON = 1e-5

Weights = Mapping[str, torch.Tensor]


@dataclass(frozen=True)
class _Convolution:
    """A convolution with its batch normalisation folded in."""

    filters: torch.Tensor
    bias: torch.Tensor
    stride: int

    @classmethod
    def read(cls, weights: Weights, dtype: torch.dtype, name: str, norm: str, stride: int) -> Self:
        scale = weights[f"{norm}.weight"] / (weights[f"{norm}.running_var"] + _BATCH_NORM_EPSILON).sqrt()
        filters = weights[f"{name}.weight"] * scale[:, None, None, None]
        bias = weights[f"{norm}.bias"] - scale * weights[f"{norm}.running_mean"]
        return cls(filters.to(dtype).contiguous(memory_format=torch.channels_last), bias.to(dtype), stride)

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        return functional.conv2d(x, self.filters, self.bias, self.stride, self.filters.shape[-1] // 2)


class _Block:
    def __init__(self, weights: Weights, dtype: torch.dtype, name: str, stride: int) -> None:
        strides = (1, stride, 1) if f"{name}.conv3.weight" in weights else (stride, 1)
        self._path = [
            _Convolution.read(weights, dtype, f"{name}.conv{i}", f"{name}.bn{i}", step)
            for i, step in enumerate(strides, 1)
        ]
        self._shortcut = None
        if f"{name}.downsample.0.weight" in weights:
            self._shortcut = _Convolution.read(
                weights, dtype, f"{name}.downsample.0", f"{name}.downsample.1", stride
            )

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        y = x
        for convolution in self._path[:-1]:
            y = convolution(y).relu_()
        return self._path[-1](y).add_(self._shortcut(x) if self._shortcut else x).relu_()


class ResNet(Network):
    def __init__(self, weights: Weights, dtype: torch.dtype) -> None:
        self._stem = _Convolution.read(weights, dtype, "conv1", "bn1", 2)
        self._blocks = []
        for stage in range(1, 5):
            for block in itertools.count():
                if f"layer{stage}.{block}.conv1.weight" not in weights:
                    break
                stride = 2 if stage > 1 and block == 0 else 1
                self._blocks.append(_Block(weights, dtype, f"layer{stage}.{block}", stride))

    def run(self, image: Rgb) -> Activations:
        with inference():
            x = torch.from_numpy(standardise(image)).to(self._stem.bias.dtype)
            x = functional.max_pool2d(self._stem(x), 3, 2, 1).relu_()
            for block in self._blocks:
                x = block(x)
        grid = x[0].permute(1, 2, 0).float().numpy()
        return Activations(grid, grid.mean(axis=(0, 1)))
