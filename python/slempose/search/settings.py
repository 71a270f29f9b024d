"""What a user asks of a new index, and the encoder that follows from it."""

import hashlib
import json
import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from slempose.cluster import Cluster
from slempose.errors import InputError
from slempose.retrieval.rows import is_auto
from slempose.retrieval.slem import Slem
from slempose.search.describer import Describer, PictureDescriber
from slempose.search.describer_table import load_describer
from slempose.search.files import digest_of
from slempose.search.pool import fit_slem, is_folder
from slempose.search.store.encoder import RowEncoder


@dataclass(frozen=True)
class IndexSettings:
    """The arguments of `Index.create`, which explains them."""

    descriptor: Any = None
    slem: Any = "default"
    negatives: Any = None
    join_collection: bool = False
    dimensions: int | None = None
    precision: str | None = None
    local_features: bool | None = None

    def encoder(self, pictures: bool, client: Cluster) -> RowEncoder:
        describer = None
        if self.descriptor is not None:
            describer = load_describer(self.descriptor)
        elif pictures or self.local_features or is_folder(self.negatives):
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
            template = slem or Slem(kernel=default_kernel(describer, self.dimensions))
            if describer is None and is_auto(template.gamma) and is_auto(template.ridge):
                # Without a SLEM, the index ignores the lengths of a user's vectors. With one, it must too.
                template = template.unfitted().set_params(normalise=True)
            slem = fit_slem(template, self.negatives, descriptor=describer, client=client)
        elif slem is not None and not hasattr(slem, "n_features_in_"):
            raise InputError(
                "the SLEM is not fitted: give it negatives, a pool of unrelated pictures or vectors"
            )
        encoder = RowEncoder(
            slem=slem,
            takes_default_slem=default and slem is None,
            takes_local_features=self.local_features is None,
            precision=self.precision,
            dimensions=self.dimensions,
            join_collection=bool(self.join_collection),
            settings=tuple(self._in_words(field.name) for field in fields(self)),
        )
        if describer is not None:
            encoder = encoder.with_describer(describer)
        return encoder.with_local_features() if self.local_features else encoder

    def check_agree(self, names: list[str], encoder: RowEncoder, folder: Path) -> None:
        """Refuse those of the named settings that an existing index was not made with."""
        outcome = {
            "descriptor": encoder.describer and encoder.describer.name,
            "precision": encoder.precision,
            "local_features": encoder.local is not None,
        }
        made = [*encoder.settings, *(f"{name}={value}" for name, value in outcome.items())]
        for name in names:
            if (asked := self._in_words(name)) not in made:
                alike = [each for each in made if each.startswith(f"{name}=")]
                had = min(alike, key=lambda each: each == f"{name}=None", default="other settings")
                raise InputError(f"{folder} was made with {had}, not {asked}: settings need a new index")

    def _in_words(self, name: str) -> str:
        """Files and fitted objects go by their content, so that a refitted one does not pass for the old."""
        value = getattr(self, name)
        if isinstance(value, str | os.PathLike) and name != "precision" and Path(value).is_file():
            value = f"a file with the digest {digest_of(Path(value)).hex()[:12]}"
        elif name == "negatives" and isinstance(value, str | os.PathLike):
            value = Path(value).resolve()
        elif name == "negatives" and value is not None:
            value = f"an array with the digest {_digest(np.asarray(value))}"
        elif hasattr(value, "state") and (not isinstance(value, Slem) or hasattr(value, "n_features_in_")):
            carried = getattr(value, "slem", None)
            state = json.dumps([value.state(), carried and carried.state()], default=_digest)
            value = f"a {type(value).__name__} with the digest {_digest(state.encode())}"
        return f"{name}={value}"


def default_kernel(describer: Describer | None, dimensions: int | None) -> str:
    """Only a linear SLEM can be projected."""
    whole = isinstance(describer, PictureDescriber) and describer.descriptor
    return whole.default_kernel if whole and not dimensions else "linear"


def _digest(values: Any) -> str:
    return hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()[:12]
