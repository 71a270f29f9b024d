"""Which network to run, and how pixels are prepared for it."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from slempose.errors import InputError
from slempose.io.archive import State, Stored


@dataclass(frozen=True)
class Normalisation:
    """A network takes (value - mean) / std, where red, green and blue run from 0 to 1."""

    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    blue_first: bool = False

    def __post_init__(self) -> None:
        if len(self.mean) != 3 or len(self.std) != 3 or not all(self.std):
            raise InputError("pixels need a mean and a deviation for each of red, green and blue")


IMAGENET = Normalisation()
PIXEL_CONVENTIONS = {
    "imagenet": IMAGENET,
    "caffe": Normalisation((123.68 / 255, 116.779 / 255, 103.939 / 255), (1 / 255,) * 3, blue_first=True),
    "unit": Normalisation((0.0,) * 3, (1.0,) * 3),
}


@dataclass(frozen=True)
class NetworkSpec:
    """A Hub name, a folder or an ONNX file, with its options.

    Loading *pins* it, by filling in the last three fields. A pinned spec always gives the same network or an
    error, so that is what files store. Those of slempose 0.1 hold only the checksum.
    """

    name: str
    layer: str | None = None
    pixels: str = "imagenet"
    precision: str = "float32"
    checksum: str | None = None
    """Of all the files that hold weights."""
    revision: str | None = None
    """The commit of a Hub repository."""
    normalisation: Normalisation | None = None

    def __post_init__(self) -> None:
        if self.pixels not in PIXEL_CONVENTIONS:
            raise InputError(f"pixels must be one of {', '.join(PIXEL_CONVENTIONS)}, not {self.pixels!r}")
        if not self.is_onnx and (self.layer is not None or self.pixels != "imagenet"):
            raise InputError(f"layer and pixels apply to ONNX files, and {self.name} is not one")
        if self.precision not in (allowed := ["float32"] if self.is_onnx else ["float32", "bfloat16"]):
            raise InputError(f"precision must be {' or '.join(allowed)}, not {self.precision!r}")

    @classmethod
    def find(cls, name: str, **options: Any) -> Self:
        """A path becomes absolute, so that a stored descriptor works from any folder."""
        found = str(Path(name).absolute()) if Path(name).exists() else name
        return cls(found, **options)

    @property
    def is_onnx(self) -> bool:
        return self.name.lower().endswith(".onnx")

    def with_checksum(self, found: str) -> Self:
        if self.checksum not in (None, found):
            raise InputError(
                f"the weights of {self.name} are not those this descriptor or model was made with"
            )
        return replace(self, checksum=found)

    def state(self) -> State:
        state = asdict(self)
        if pixels := self.normalisation:
            state["normalisation"] |= {"mean": list(pixels.mean), "std": list(pixels.std)}
        return state

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        layer, checksum, revision = (
            stored.value(key, str) if key in stored else None for key in ("layer", "checksum", "revision")
        )
        normalisation = None
        if "normalisation" in stored:
            saved = stored.section("normalisation")
            mean, std = (tuple(saved.values(key, float)) for key in ("mean", "std"))
            normalisation = Normalisation(mean, std, saved.value("blue_first", bool))
        name, pixels, precision = (stored.value(key, str) for key in ("name", "pixels", "precision"))
        return cls(name, layer, pixels, precision, checksum, revision, normalisation)
