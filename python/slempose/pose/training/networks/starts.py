"""The weights that a new network starts from: ImageNet's where there are some, and otherwise random."""

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from slempose.backbones.builder import Weights
from slempose.backbones.graph import Floats
from slempose.backbones.hub import weights_file
from slempose.backbones.timm import TimmWeights
from slempose.errors import FormatError, describe

_BACKBONE = ("conv1", "layer", "conv_stem", "blocks")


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
        stored = TimmWeights(load_file(weights_file(model)))
    except SafetensorError as error:
        raise FormatError(f"{problem} ({describe(error)})") from error
    untrained = random_weights(random)

    def weights(name: str, shape: tuple[int, int, int]) -> tuple[Floats, Floats]:
        if not name.startswith(_BACKBONE):
            return untrained(name, shape)
        try:
            return stored(name, shape)
        except ValueError as error:
            raise FormatError(f"{problem}: {error}") from error

    return weights


def waves(channels: int, side: int, random: np.random.Generator) -> Floats:
    """Smooth patterns over a square, from which a network can tell where it is."""
    steps = np.linspace(-1, 1, side)
    x, y, phase = random.normal(size=(3, channels, 1, 1))
    return np.sin(2 * (x * steps + y * steps[:, None] + phase)).astype(np.float32)
