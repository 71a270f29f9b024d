"""Networks from the Hugging Face Hub or a folder in its layout. Only safetensors are read; no code is run."""

import inspect
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file

from slempose.backbones.network import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    Activations,
    Network,
    file_checksum,
    standardise,
)
from slempose.backbones.resnet import ARCHITECTURES, ResNet
from slempose.backbones.running import inference
from slempose.errors import FormatError, InputError, describe
from slempose.io.images import Rgb
from slempose.io.text import read_json

_WEIGHTS, _CONFIG, _PREPROCESSING = "model.safetensors", "config.json", "preprocessor_config.json"


class Transformers(Network):
    """A vision model of the transformers library: convolutional, or a transformer with a class token."""

    def __init__(self, folder: Path, dtype: torch.dtype) -> None:
        from transformers import AutoModel
        from transformers.utils import logging

        logging.disable_progress_bar()
        self._model = AutoModel.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, dtype=dtype
        ).eval()
        if self._model.main_input_name != "pixel_values":
            raise ValueError("it is not a vision model")
        settings = read_json(folder / _PREPROCESSING) if (folder / _PREPROCESSING).exists() else {}
        self._mean = settings.get("image_mean", IMAGENET_MEAN)
        self._std = settings.get("image_std", IMAGENET_STD)
        self.patch = getattr(self._model.config, "patch_size", 1)
        self.is_transformer = self.patch > 1
        any_size = "interpolate_pos_encoding"
        self._options = (
            {any_size: True} if any_size in inspect.signature(self._model.forward).parameters else {}
        )

    def run(self, image: Rgb) -> Activations:
        batch = torch.from_numpy(standardise(image, self._mean, self._std)).to(self._model.dtype)
        with inference():
            output = self._model(batch, **self._options).last_hidden_state[0].float().numpy()
        if output.ndim == 3:
            return Activations(output.transpose(1, 2, 0), output.mean(axis=(1, 2)))
        rows, columns = image.shape[0] // self.patch, image.shape[1] // self.patch
        if len(output) <= rows * columns:
            raise InputError(f"{self._model.config.model_type} has neither a feature map nor a class token")
        return Activations(output[-rows * columns :].reshape(rows, columns, -1), output[0])

    def layered_tokens(self, image: Rgb) -> NDArray[np.float32]:
        """(rows, columns, features): the normalised patch tokens after each quarter of the layers."""
        batch = torch.from_numpy(standardise(image, self._mean, self._std)).to(self._model.dtype)
        rows, columns = image.shape[0] // self.patch, image.shape[1] // self.patch
        with inference():
            states = self._model(batch, output_hidden_states=True, **self._options).hidden_states
            depths = [quarter * (len(states) - 1) // 4 for quarter in (1, 2, 3, 4)]
            chosen = [states[depth][0, -rows * columns :].float() for depth in depths]
            tokens = torch.cat([torch.nn.functional.layer_norm(each, each.shape[-1:]) for each in chosen], -1)
        return tokens.reshape(rows, columns, -1).numpy()


def weights_file(name: str) -> Path:
    return (Path(name) if Path(name).is_dir() else _download(name)) / _WEIGHTS


def load_pretrained(name: str, precision: str) -> Network:
    dtype = getattr(torch, precision)
    folder = weights_file(name).parent
    checksum, config = file_checksum(folder / _WEIGHTS), read_json(folder / _CONFIG)
    try:
        if "model_type" in config:
            network: Network = Transformers(folder, dtype)
        elif config.get("architecture") in ARCHITECTURES:
            network = ResNet(load_file(folder / _WEIGHTS), dtype)
        else:
            raise ValueError(f"of timm's models, only {', '.join(ARCHITECTURES)} load; export others to ONNX")
    except (AttributeError, KeyError, RuntimeError, SafetensorError, TypeError, ValueError) as error:
        raise FormatError(f"cannot use the network {name}: {describe(error)}") from error
    network.checksum = checksum
    return network


def _download(name: str) -> Path:
    """A copy on disk is used without asking the Hub, so that results repeat and work offline."""
    files = [_WEIGHTS, _CONFIG, _PREPROCESSING]
    for offline in (True, False):
        try:
            folder = Path(snapshot_download(name, allow_patterns=files, local_files_only=offline))
        except Exception as error:  # The Hub's client passes on whatever its HTTP library raises.
            problem = describe(error)
            continue
        if (folder / _WEIGHTS).exists() and (folder / _CONFIG).exists():
            return folder
        problem = f"it has no {_WEIGHTS} with a {_CONFIG}"
    raise InputError(f"{name} is not a folder, an ONNX file or a network that the Hub gives: {problem}")
