"""Finding descriptors by name, and reading stored ones."""

import errno
import functools
import os
import re
from pathlib import Path
from typing import Any

from slempose.backbones.spec import NetworkSpec
from slempose.errors import FormatError, InputError
from slempose.io.archive import Stored, read_archive
from slempose.io.atomic import PathLike
from slempose.retrieval.descriptors.base import ARCHIVE_KIND, Descriptor
from slempose.retrieval.descriptors.combined import Combined
from slempose.retrieval.descriptors.pooled import Pooled
from slempose.retrieval.descriptors.vlad import Vlad
from slempose.retrieval.descriptors.words import LEVELS, SiftWords
from slempose.retrieval.slem import Slem

_BUNDLED_FOLDER = Path(__file__).parents[2] / "models"
_RESNET = "timm/resnet18.a1_in1k"
# Name: pooling, default network, default levels.
_POOLED = {
    "spoc": ("spoc", _RESNET, 0),
    "fc": ("fc", "timm/mobilenetv3_large_100.ra_in1k", 0),
    "dinov2": ("fc", "facebook/dinov2-small", 0),
    "channel-bow": ("channels", _RESNET, 0),
    "channel-pyramid": ("channels", _RESNET, LEVELS),
}
_NETWORK_OPTIONS = ("layer", "pixels", "precision")
_WEIGHT = r",weight=([^,]*)"
NAMES = ("vlad", "bow", "pyramid", *_POOLED)
_ANY_NAME = f"(?:{'|'.join(NAMES)})(?=$|[:,+])"


def load_descriptor(descriptor: PathLike | Descriptor = "vlad") -> Descriptor:
    """A descriptor by name, or a saved one by path.

    A name is `NAME[:NETWORK][,OPTION=VALUE]...`, and `+` combines several. "vlad", "bow" and "pyramid" are
    bundled. "spoc", "fc", "dinov2", "channel-bow" and "channel-pyramid" run a network: a Hugging Face Hub
    name or a folder, which needs the `cnn` extra, or an ONNX file, as in
    "spoc:vgg19.onnx,layer=conv5,size=586x586".
    """
    if isinstance(descriptor, Descriptor):
        return descriptor
    if not isinstance(descriptor, str | os.PathLike):
        raise InputError(f"a descriptor is a name, a path or a Descriptor, not {type(descriptor).__name__}")
    if isinstance(descriptor, str) and re.match(_ANY_NAME, descriptor):
        names = re.split(rf"\+(?={_ANY_NAME})", descriptor)
        return _by_name(descriptor) if len(names) == 1 else _combine(names)
    if not Path(descriptor).exists():
        problem = f"no such file, and not a descriptor's name ({', '.join(NAMES)})"
        raise FileNotFoundError(errno.ENOENT, problem, str(descriptor))
    return _read(Path(descriptor))


def restore_descriptor(stored: Stored) -> Descriptor:
    """The inverse of `Descriptor.state`."""
    kind = stored.value("kind", str)
    try:
        if kind == Combined.kind:
            members = [_unarchive(member) for member in stored.sections("members")]
            return Combined(members, stored.values("weights", float))
        for single in (Vlad, SiftWords, Pooled):
            if kind == single.kind:
                return single.from_state(stored)
        problem = f"{kind!r} is no kind of descriptor"
    except FormatError:
        raise
    except InputError as error:
        problem = str(error)
    raise stored.damage(problem)


def _read(path: Path) -> Descriptor:
    return _unarchive(read_archive(path, ARCHIVE_KIND))


def _unarchive(stored: Stored) -> Descriptor:
    descriptor = restore_descriptor(stored.section("descriptor"))
    if "slem" not in stored:
        return descriptor
    slem = Slem.from_state(stored.section("slem"))
    stored.check(slem.n_features_in_ == descriptor.dimensions, "its pool does not match its descriptor")
    return descriptor.with_slem(slem)


@functools.cache
def _bundled(name: str) -> Descriptor:
    return _read(_BUNDLED_FOLDER / f"{name}.descriptor")


def _combine(names: list[str]) -> Combined:
    given = [re.search(_WEIGHT, name) for name in names]
    try:
        weights = [float(found[1]) if found else 1.0 for found in given]
    except ValueError as error:
        raise InputError(f"weight must be a positive number in {'+'.join(names)!r}") from error
    return Combined([_by_name(re.sub(_WEIGHT, "", name)) for name in names], weights)


def _by_name(text: str) -> Descriptor:
    head, *settings = re.split(r",(?=\w+=)", text)
    name, _, network = head.partition(":")
    options: dict[str, Any] = dict(setting.split("=", 1) for setting in settings)
    allowed = ["levels"] * name.endswith("pyramid") + ["area", "size", *_NETWORK_OPTIONS] * (name in _POOLED)
    if name not in NAMES or (network and name not in _POOLED):
        raise InputError(f"{text!r} is not a descriptor: write NAME[:NETWORK][,OPTION=VALUE]")
    if unknown := sorted(options.keys() - allowed):
        raise InputError(f"{name} has no option {unknown[0]!r}; it takes {', '.join(allowed) or 'none'}")
    for key in options.keys() & {"levels", "area", "size"}:
        if not re.fullmatch(r"\d+x\d+" if key == "size" else r"\d+", options[key]):
            form = "WIDTHxHEIGHT" if key == "size" else "a whole number"
            raise InputError(f"{key} must be {form}, not {options[key]!r}")
        options[key] = tuple(map(int, options[key].split("x"))) if key == "size" else int(options[key])

    if name == "vlad":
        return _bundled("vlad")
    if name not in _POOLED:
        words = _bundled("pyramid")
        assert isinstance(words, SiftWords)
        return words.with_levels(0 if name == "bow" else options.get("levels", LEVELS))
    pooling, default_network, levels = _POOLED[name]
    running = {key: options.pop(key) for key in _NETWORK_OPTIONS if key in options}
    spec = NetworkSpec.find(network or default_network, **running)
    return Pooled(pooling, spec, **{"levels": levels, **options})
