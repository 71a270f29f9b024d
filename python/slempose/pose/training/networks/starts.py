"""The weights that a new network starts from: ImageNet's where there are some, and otherwise random."""

import re

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from slempose.backbones.hub import weights_file
from slempose.errors import FormatError, describe
from slempose.pose.networks.architectures import Weights
from slempose.pose.networks.graph import Floats

_BACKBONE = ("conv1", "layer", "conv_stem", "blocks")
_EPSILON = 1e-5


def random_weights(random: np.random.Generator, gain: float = 1.0) -> Weights:
    def weights(name: str, shape: tuple[int, int, int]) -> tuple[Floats, Floats]:
        outputs, inputs, kernel = shape
        filters = random.normal(0, gain / (kernel * inputs**0.5), (outputs, inputs, kernel, kernel))
        return filters.astype(np.float32), np.zeros(outputs, np.float32)

    return weights


def imagenet_weights(model: str, kind: str, random: np.random.Generator) -> Weights:
    """`model` is a Hub name or a folder, with a network of that `kind` in timm's layout."""
    problem = f"{model} is not a {kind} in timm's layout"
    try:
        stored = load_file(weights_file(model))
    except SafetensorError as error:
        raise FormatError(f"{problem} ({describe(error)})") from error
    untrained = random_weights(random)

    def weights(name: str, shape: tuple[int, int, int]) -> tuple[Floats, Floats]:
        if not name.startswith(_BACKBONE):
            return untrained(name, shape)
        if np.shape(filters := stored.get(f"{name}.weight")) != (*shape, shape[-1]):
            raise FormatError(f"{problem}: its layer {name} is missing, or has another shape")
        if f"{name}.bias" in stored:
            return filters, stored[f"{name}.bias"]
        norm = _normalisation_of(name)
        scale = stored[f"{norm}.weight"] / np.sqrt(stored[f"{norm}.running_var"] + _EPSILON)
        return filters * scale[:, None, None, None], stored[f"{norm}.bias"] - scale * stored[
            f"{norm}.running_mean"
        ]

    return weights


def waves(channels: int, side: int, random: np.random.Generator) -> Floats:
    """Smooth patterns over a square, from which a network can tell where it is."""
    steps = np.linspace(-1, 1, side)
    x, y, phase = random.normal(size=(3, channels, 1, 1))
    return np.sin(2 * (x * steps + y * steps[:, None] + phase)).astype(np.float32)


def _normalisation_of(convolution: str) -> str:
    """MobileNet numbers a block's normalisations in order, and its first block does not expand."""
    order = ["stem", "dw", "pw"] if convolution.startswith("blocks.0") else ["stem", "pw", "dw", "pwl"]
    numbered = re.sub(r"conv_(\w+)$", lambda found: f"conv{order.index(found[1]) or 1}", convolution)
    return numbered.replace("conv", "bn").replace("downsample.0", "downsample.1")
