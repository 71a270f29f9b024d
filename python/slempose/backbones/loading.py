"""Loading a network once, from the Hub, a folder or an ONNX file."""

import functools
import importlib
import threading
from pathlib import Path
from types import ModuleType

from slempose.backbones.network import Network
from slempose.backbones.spec import NetworkSpec
from slempose.errors import needing_extra

_loading = threading.Lock()


def load_network(spec: NetworkSpec) -> Network:
    """Store the network's own `spec`, which is pinned, to be given the same network again."""
    path = Path(spec.name)
    files = path.iterdir() if path.is_dir() else (path, Path(f"{path}.data"))
    changed = tuple(file.stat().st_mtime_ns for file in files if file.is_file())
    with needing_extra("cnn", f"the network {spec.name}"), _loading:
        return _load(_pin(spec, changed))


@functools.lru_cache(maxsize=32)
def _pin(spec: NetworkSpec, _changed: tuple[int, ...]) -> NetworkSpec:
    return _backend(spec).pin(spec)


@functools.lru_cache(maxsize=8)
def _load(pinned: NetworkSpec) -> Network:
    return _backend(pinned).load(pinned)


def _backend(spec: NetworkSpec) -> ModuleType:
    return importlib.import_module(f"slempose.backbones.{'onnx' if spec.is_onnx else 'hub'}")
