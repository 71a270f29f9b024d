"""What a user asks of a new index, and the encoder that follows from it."""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from slempose.cluster import Cluster
from slempose.errors import InputError
from slempose.retrieval.index.describer import load_describer
from slempose.retrieval.index.encoder import Encoder
from slempose.retrieval.index.pool import fit_pool, is_folder
from slempose.retrieval.slem import Slem


@dataclass(frozen=True)
class Settings:
    """The arguments of `Index.create`, which explains them."""

    descriptor: Any = None
    slem: Any = "default"
    negatives: Any = None
    join_pool: bool = False
    dimensions: int | None = None
    precision: str = "single"

    def encoder(self, pictures: bool, client: Cluster) -> Encoder:
        describer = None
        if self.descriptor is not None:
            describer = load_describer(self.descriptor)
        elif pictures or is_folder(self.negatives):
            describer = load_describer()
        default = isinstance(self.slem, str) and self.slem == "default"
        slem = None if default else self.slem
        if isinstance(slem, str | os.PathLike):
            slem = Slem.load(slem)
        if not isinstance(slem, Slem | None):
            raise InputError(f"slem must be a Slem, its file or None, not {type(slem).__name__}")
        if self.negatives is not None:
            if slem is None and not default:
                raise InputError("negatives are a SLEM's pool, but no SLEM is to be used")
            template = slem or Slem(kernel="linear")
            slem = fit_pool(template, self.negatives, descriptor=describer, client=client)
        elif slem is not None and not hasattr(slem, "n_features_in_"):
            raise InputError(
                "the SLEM is not fitted: give it negatives, a pool of unrelated pictures or vectors"
            )
        encoder = Encoder(
            slem=slem,
            takes_default_slem=default and slem is None,
            precision=self.precision,
            dimensions=self.dimensions,
            join_pool=bool(self.join_pool),
            settings=tuple(self._in_words(field.name) for field in fields(self)),
        )
        return encoder if describer is None else encoder.with_describer(describer)

    def check_agree(self, names: list[str], encoder: Encoder, folder: Path) -> None:
        """Refuse those of the named settings that an existing index was not made with."""
        made = {*encoder.settings, *([f"descriptor={encoder.describer.name}"] if encoder.describer else [])}
        for name in names:
            if (asked := self._in_words(name)) not in made:
                had = next(
                    (each for each in encoder.settings if each.startswith(f"{name}=")), "other settings"
                )
                if name == "descriptor" and encoder.describer:
                    had = f"descriptor={encoder.describer.name}"
                raise InputError(f"{folder} was made with {had}, not {asked}: settings need a new index")

    def _in_words(self, name: str) -> str:
        value = getattr(self, name)
        if isinstance(value, str | os.PathLike) and Path(value).exists() and name in ("slem", "negatives"):
            value = Path(value).resolve()
        elif not isinstance(value, str | os.PathLike | int | Slem | None):
            value = getattr(value, "name", "an array")
        return f"{name}={value}"
