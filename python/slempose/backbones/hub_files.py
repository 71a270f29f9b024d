"""The files of a network on the Hugging Face Hub, or of a folder in that layout."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

from slempose.errors import InputError, describe
from slempose.io.text import read_json

CONFIG, PREPROCESSING, WEIGHTS = "config.json", "preprocessor_config.json", "model.safetensors"


@dataclass(frozen=True)
class Repository:
    """One commit of a repository, or a local folder. Files are downloaded when they are first asked for."""

    name: str
    folder: Path
    revision: str | None

    @classmethod
    def open(cls, name: str, revision: str | None = None) -> Self:
        local = Path(name).is_dir()
        config = Path(name, CONFIG) if local else _fetch(name, CONFIG, revision)
        if config is None or not config.is_file():
            raise InputError(f"{name} is not a network: it has no {CONFIG}")
        return cls(name, config.parent, None if local else config.parent.name)

    def file(self, name: str) -> Path | None:
        """None only if the file is known not to exist."""
        if (self.folder / name).is_file():
            return self.folder / name
        return _fetch(self.name, name, self.revision) if self.revision else None

    def weights(self) -> list[Path]:
        """One file, or its shards."""
        index, names = f"{WEIGHTS}.index.json", [WEIGHTS]
        # Whatever is on disk is tried first, since offline the absence of a file cannot be known.
        if ((self.folder / index).is_file() or not self.file(WEIGHTS)) and (listing := self.file(index)):
            names = sorted(set(read_json(listing)["weight_map"].values()))
        if missing := [name for name in names if not self.file(name)]:
            raise InputError(f"{self.name} has no {missing[0]}; only safetensors are read")
        return [self.folder / name for name in names]

    def has_preprocessing(self) -> bool:
        names = sorted([PREPROCESSING, "processor_config.json"], key=lambda n: not (self.folder / n).exists())
        return any(map(self.file, names))

    def cached_revision(self, checksum: str) -> str | None:
        """A downloaded commit with these weights. The Hub's cache names a large file by its checksum."""
        copies = sorted(self.folder.parent.glob(f"*/{WEIGHTS}"), key=lambda each: each.parent != self.folder)
        found = (each.parent.name for each in copies if each.resolve().name == checksum)
        return self.revision and next(found, self.revision)


def _fetch(name: str, file: str, revision: str | None) -> Path | None:
    """A copy on disk is used without asking the Hub, so that results repeat and work offline."""
    try:
        if (cached := try_to_load_from_cache(name, file, revision=revision)) is not None:
            return Path(cached) if isinstance(cached, str) else None
        return Path(hf_hub_download(name, file, revision=revision))
    except Exception as error:  # The Hub's client passes on whatever its HTTP library raises.
        if isinstance(error, EntryNotFoundError) and not isinstance(error, LocalEntryNotFoundError):
            return None
        raise InputError(
            f"{name} is not a folder or an ONNX file, and the Hub does not give its {file}: {describe(error)}"
        ) from error
