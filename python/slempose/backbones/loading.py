"""Finding a network by Hub name, folder or ONNX file, and loading it once."""

import functools
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from slempose.backbones.network import Network
from slempose.backbones.onnx import PIXEL_CONVENTIONS, OnnxNetwork
from slempose.errors import InputError, MissingExtraError

_loading = threading.Lock()


@dataclass(frozen=True)
class NetworkSpec:
    name: str
    layer: str | None = None
    pixels: str = "imagenet"
    precision: str = "float32"

    def __post_init__(self) -> None:
        if self.pixels not in PIXEL_CONVENTIONS:
            raise InputError(f"pixels must be one of {', '.join(PIXEL_CONVENTIONS)}, not {self.pixels!r}")
        if not self.is_onnx and (self.layer is not None or self.pixels != "imagenet"):
            raise InputError(f"layer and pixels apply to ONNX files, and {self.name} is not one")
        if self.precision not in (allowed := ["float32"] if self.is_onnx else ["float32", "bfloat16"]):
            raise InputError(f"precision must be {' or '.join(allowed)}, not {self.precision!r}")

    @classmethod
    def find(cls, name: str, **options: str) -> Self:
        """A path becomes absolute, so that a stored descriptor works from any folder."""
        found = str(Path(name).absolute()) if Path(name).exists() else name
        return cls(found, **options)

    @property
    def is_onnx(self) -> bool:
        return self.name.lower().endswith(".onnx")


def load_network(spec: NetworkSpec) -> Network:
    weights = Path(spec.name) if spec.is_onnx else Path(spec.name, "model.safetensors")
    changed = weights.stat().st_mtime_ns if weights.exists() else None
    with _loading:
        return _load(spec, changed)


@functools.lru_cache(maxsize=8)
def _load(spec: NetworkSpec, _changed: int | None) -> Network:
    if spec.is_onnx:
        return OnnxNetwork(Path(spec.name), spec.layer, spec.pixels)
    try:
        from slempose.backbones.hub import load_pretrained

        return load_pretrained(spec.name, spec.precision)
    except ModuleNotFoundError as error:
        raise MissingExtraError.needed_for(f"the network {spec.name}", "cnn") from error
