"""Networks from the Hugging Face Hub or a folder in its layout. Only safetensors are read; no code is run."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from safetensors import SafetensorError
from safetensors.torch import load_file

from slempose.backbones.hub_files import CONFIG, PREPROCESSING, Repository
from slempose.backbones.network import Activations, Network, checksum_of, standardise
from slempose.backbones.running import inference
from slempose.backbones.spec import IMAGENET, NetworkSpec, Normalisation
from slempose.backbones.timm import ARCHITECTURES, TimmNetwork
from slempose.errors import FormatError, InputError, describe
from slempose.io.images import Rgb
from slempose.io.text import read_json

# The kinds whose last hidden state we know: a map with its channels first, or tokens that start with the
# class token and end with the patches, in order.
_MAP_KINDS = (
    *("bit", "convnext", "convnextv2", "efficientnet", "mobilenet_v1", "mobilenet_v2"),
    *("mobilevit", "mobilevitv2", "poolformer", "regnet", "resnet", "segformer", "swiftformer"),
)
_TOKEN_KINDS = (
    *("beit", "clip_vision_model", "data2vec-vision", "deit", "dinov2", "dinov2_with_registers"),
    *("dinov3_vit", "vit", "vit_msn"),
)
_UNUSED_WEIGHTS = ("pooler", "mask_token", "num_batches_tracked")


class Transformers(Network):
    """A vision model of the transformers library: convolutional, or a transformer with a class token."""

    def __init__(self, spec: NetworkSpec, folder: Path) -> None:
        from transformers import AutoModel

        super().__init__(spec)
        with _quietly():
            model, report = AutoModel.from_pretrained(
                folder,
                use_safetensors=True,
                trust_remote_code=False,
                dtype=getattr(torch, spec.precision),
                output_loading_info=True,
            )
        needed = (key for key in report["missing_keys"] if not any(part in key for part in _UNUSED_WEIGHTS))
        if missing := sorted(needed):
            raise ValueError(f"{len(missing)} of its weights are missing, such as {missing[0]}")
        self._model = model.eval()
        self.patch = int(np.lcm.reduce(np.ravel(getattr(model.config, "patch_size", 1))))
        self.is_transformer = model.config.model_type not in _MAP_KINDS
        any_size = "interpolate_pos_encoding"
        self._options = {any_size: True} if any_size in inspect.signature(model.forward).parameters else {}

    def run(self, image: Rgb) -> Activations:
        output = self._forward(image).last_hidden_state[0].float().numpy()
        if output.ndim == 3:
            return Activations(output.transpose(1, 2, 0), output.mean(axis=(1, 2)))
        rows, columns = image.shape[0] // self.patch, image.shape[1] // self.patch
        if len(output) <= rows * columns:
            raise InputError(f"{self.spec.name} has neither a feature map nor a class token")
        return Activations(output[-rows * columns :].reshape(rows, columns, -1), output[0])

    def attend_plainly(self) -> None:
        """In bfloat16 that takes half the time of PyTorch's fused kernel, but suits only small pictures."""
        self._model.set_attn_implementation("eager")

    def layered_tokens(self, image: Rgb) -> NDArray[np.float32]:
        """(rows, columns, features): the normalised patch tokens after each quarter of the layers."""
        rows, columns = image.shape[0] // self.patch, image.shape[1] // self.patch
        states = self._forward(image, output_hidden_states=True).hidden_states
        depths = [quarter * (len(states) - 1) // 4 for quarter in (1, 2, 3, 4)]
        chosen = [states[depth][0, -rows * columns :].float() for depth in depths]
        with inference():
            tokens = torch.cat([torch.nn.functional.layer_norm(each, each.shape[-1:]) for each in chosen], -1)
        return tokens.reshape(rows, columns, -1).numpy()

    def _forward(self, image: Rgb, **options: bool) -> Any:
        batch = torch.from_numpy(standardise(image, self.normalisation)).to(self._model.dtype)
        try:
            with inference():
                return self._model(batch, **options, **self._options)
        except (RuntimeError, ValueError) as error:
            raise InputError(
                f"{self.spec.name} cannot take a picture of {image.shape[1]} x {image.shape[0]}: "
                f"give size=WIDTHxHEIGHT ({describe(error)})"
            ) from error


def weights_file(name: str) -> Path:
    return Path(name, "model.safetensors") if Path(name).is_dir() else Repository.open(name).weights()[0]


def pin(spec: NetworkSpec) -> NetworkSpec:
    with _explained(spec):
        repository = Repository.open(spec.name, spec.revision)
        config = read_json(repository.folder / CONFIG)
        if spec.checksum is None:
            _check_kind(config)
            normalisation = _own_normalisation(repository, config)
        elif spec.normalisation is None:
            repository = Repository.open(spec.name, repository.cached_revision(spec.checksum))
            normalisation = _first_release_normalisation(repository, config)
        else:
            normalisation = spec.normalisation
        pinned = spec.with_checksum(checksum_of(repository.weights()))
    return replace(pinned, revision=repository.revision, normalisation=normalisation)


def load(pinned: NetworkSpec) -> Network:
    with _explained(pinned):
        repository = Repository.open(pinned.name, pinned.revision)
        config = read_json(repository.folder / CONFIG)
        if "model_type" in config:
            return Transformers(pinned, repository.folder)
        tensors = (pair for path in repository.weights() for pair in load_file(path).items())
        return TimmNetwork(
            pinned, config["architecture"], {key: each.float().numpy() for key, each in tensors}
        )


def _check_kind(config: dict[str, Any]) -> None:
    kinds = [*_TOKEN_KINDS, *_MAP_KINDS] if "model_type" in config else list(ARCHITECTURES)
    if (kind := config.get("model_type", config.get("architecture"))) not in kinds:
        raise ValueError(f"it is a {kind}, and the kinds that load are {', '.join(kinds)}; export it to ONNX")


def _own_normalisation(repository: Repository, config: dict[str, Any]) -> Normalisation:
    if "model_type" not in config:
        return _stated(config.get("pretrained_cfg", config), "mean", "std")
    if not repository.has_preprocessing():
        return IMAGENET
    from transformers import AutoImageProcessor

    # What the processor does to plain colours covers all its settings, whatever they are called.
    with _quietly():
        processor = AutoImageProcessor.from_pretrained(repository.folder, trust_remote_code=False)
        plain = [Image.new("RGB", (64, 64), colour) for colour in ("black", "white", "blue")]
        batch = processor(plain, return_tensors="pt")["pixel_values"].double().numpy()
    black, white, blue = batch[..., batch.shape[-2] // 2, batch.shape[-1] // 2]
    blue_first = bool(np.abs(blue - black).argmax() == 0)
    mean, std = (
        tuple(float(f"{value:.6g}") for value in (values[::-1] if blue_first else values))
        for values in (black / (black - white), 1 / (white - black))
    )
    return Normalisation(mean, std, blue_first)


def _first_release_normalisation(repository: Repository, config: dict[str, Any]) -> Normalisation:
    """slempose 0.1 did not store it, and read only these two settings."""
    path = repository.folder / PREPROCESSING
    return _stated(
        read_json(path) if "model_type" in config and path.exists() else {}, "image_mean", "image_std"
    )


def _stated(settings: dict[str, Any], mean: str, std: str) -> Normalisation:
    values = settings.get(mean, IMAGENET.mean), settings.get(std, IMAGENET.std)
    means, deviations = (tuple(np.full(3, each, float).tolist()) for each in values)
    return Normalisation(means, deviations)


@contextmanager
def _explained(spec: NetworkSpec) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (AttributeError, KeyError, OSError, RuntimeError, SafetensorError, TypeError, ValueError) as error:
        raise FormatError(f"cannot use the network {spec.name}: {describe(error)}") from error


@contextmanager
def _quietly() -> Iterator[None]:
    """What transformers would report while it loads is either harmless or checked here."""
    from transformers.utils import logging

    before = logging.get_verbosity()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(before)
