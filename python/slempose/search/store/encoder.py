"""An index's own copy of everything between a picture and its stored row."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError
from slempose.io.archive import read_archive, write_archive
from slempose.retrieval.local import (
    FEATURES_BYTES,
    FEATURES_COLUMN,
    POSTINGS_BYTES,
    LocalCoder,
    load_local_coder,
)
from slempose.retrieval.rows import Rows, check_whole, spread_sample, unit_rows
from slempose.retrieval.slem import Slem
from slempose.search.describer import Describer, PictureDescriber
from slempose.search.describer_table import load_describer, restore_describer
from slempose.search.store.columns import POSTINGS_COLUMN, Block
from slempose.search.store.projection import learn_projection
from slempose.search.store.shortlist import Quantiser

PRECISIONS = ("float32", "float16")
SAMPLE_ROWS = 4096
"""How many of the first rows a projection, or a pool that the collection joins, learns from."""

_KIND = "index encoder"
_BASIS_ROWS_TRIED = 64
# A kernel's score is a difference of terms up to this many times larger before float32 loses its 4th digit.
_MOST_CANCELLATION = 300


class Probes(NamedTuple):
    """Queries as the scan takes them; only a kernel SLEM has terms and scales."""

    vectors: NDArray[np.float32]
    terms: NDArray[np.float64] | None = None
    scales: NDArray[np.float64] | None = None
    kernel: str = "linear"
    gamma: float = 0.0


@dataclass(frozen=True, kw_only=True, eq=False)
class RowEncoder:
    """What the first rows decide (`width` and what follows it) is None until `settled`."""

    describer: Describer | None = None
    slem: Slem | None = None
    takes_default_slem: bool = False
    local: LocalCoder | None = None
    takes_local_features: bool = False
    """If its first entries are whole pictures."""
    precision: str | None = None
    dimensions: int | None = None
    join_collection: bool = False
    settings: tuple[str, ...] = ()
    """What was asked for, in words, so that asking again for something else can be refused."""
    width: int | None = None
    projection: NDArray[np.float32] | None = None
    term_count: int = 0
    precise_terms: bool = False
    quantiser: Quantiser | None = None

    def __post_init__(self) -> None:
        if self.precision not in [None, *PRECISIONS]:
            raise InputError(f"precision must be 'float32' or 'float16', not {self.precision!r}")
        if self.describer and self.slem and self.describer.dimensions != self.slem.n_features_in_:
            raise InputError(
                f"the SLEM was fitted on {self.slem.n_features_in_} dimensions, "
                f"but {self.describer.name!r} descriptors have {self.describer.dimensions}"
            )
        if self.dimensions is not None:
            check_whole(self.dimensions, "dimensions", 1, self.input_width or 2**31 - 1)
            if self.has_kernel:
                raise InputError("dimensions needs a linear SLEM or none; for a kernel, lower its rank")

    @property
    def has_kernel(self) -> bool:
        return self.slem is not None and self.slem.kernel != "linear"

    @property
    def input_width(self) -> int | None:
        if self.describer is not None:
            return self.describer.dimensions
        return self.width if self.slem is None else self.slem.n_features_in_

    @property
    def needs_sample(self) -> bool:
        return self.width is None and (self.join_collection or self.dimensions is not None)

    def with_describer(self, describer: Describer) -> Self:
        slem = describer.default_slem() if self.takes_default_slem else self.slem
        return replace(self, describer=describer, slem=slem, takes_default_slem=False)

    def with_local_features(self) -> Self:
        if self.describer is None or self.describer.finds_subjects:
            held = "vectors" if self.describer is None else "poses"
            raise InputError(f"local features need an index of pictures, not of {held}")
        return replace(self, local=load_local_coder(), takes_local_features=False)

    def for_pictures(self) -> tuple[Self, Describer]:
        """An index that began empty takes the defaults for pictures when its first ones come."""
        if self.describer is None and self.width is not None:
            raise InputError("this index holds vectors and has no descriptor, so it takes no pictures")
        describer = self.describer or load_describer()
        encoder = self if self.describer else self.with_describer(describer)
        if encoder.takes_local_features and isinstance(describer, PictureDescriber):
            encoder = encoder.with_local_features()
        return encoder, describer

    def settled(self, rows: Rows) -> Self:
        if self.width is not None:
            return self
        # Half precision makes room for the local features. A kernel's terms would magnify its rounding.
        precision = self.precision or ("float16" if self.local and not self.has_kernel else "float32")
        encoder = replace(
            self,
            width=rows.shape[1],
            precision=precision,
            takes_default_slem=False,
            takes_local_features=False,
        )
        sample = spread_sample(rows, SAMPLE_ROWS)
        if self.join_collection:
            if self.slem is None:
                raise InputError("join_collection needs a SLEM whose pool to join: give slem= or negatives=")
            encoder = replace(encoder, slem=self.slem.with_collection(sample))
        if self.dimensions is not None:
            projection = learn_projection(encoder.embed(sample), self.dimensions, encoder.slem)
            encoder = replace(encoder, projection=projection)
        if encoder.slem is not None and self.has_kernel:
            # The pool's own rows cancel worst.
            solver: Any = encoder.slem.solver
            tried = [
                spread_sample(part, _BASIS_ROWS_TRIED)
                for part in (solver.basis, encoder.slem.prepared(sample))
            ]
            terms, scales = encoder.slem.stored_side(np.concatenate(tried))
            precise = scales.max() ** 2 * solver.kernel.magnitude > _MOST_CANCELLATION
            encoder = replace(encoder, term_count=terms.shape[1], precise_terms=bool(precise))
        return encoder

    def column_widths(self) -> dict[str, int | None]:
        widths = {"vectors": self.dimensions or self.width}
        if self.has_kernel:
            widths |= {"terms": self.term_count, "scales": 2}
        if self.quantiser is not None:
            widths["codes"] = self.quantiser.code_bytes
        if self.local is not None:
            widths |= {
                FEATURES_COLUMN: FEATURES_BYTES,
                POSTINGS_COLUMN: POSTINGS_BYTES,
            }
        return widths

    def encode(self, rows: Rows, features: NDArray[np.uint8] | None = None) -> Block:
        """The columns that are stored for these descriptors, and their pictures' local features if any."""
        with np.errstate(over="ignore"):
            block: Block = {"vectors": self.embed(rows).astype(self.precision, copy=False)}
        if self.slem is not None and self.has_kernel:
            if not np.isfinite(block["vectors"]).all():
                raise InputError("values beyond 65504 do not fit in half precision: scale the vectors down")
            # From the rounded vectors, or the terms would not cancel the kernel as they must.
            rounded = block["vectors"].astype(np.float32, copy=False)
            terms, scales = self.slem.stored_side(rounded)
            lengths = np.einsum("ij,ij->i", rounded, rounded, dtype=np.float64)
            block["terms"] = terms.astype(np.float64 if self.precise_terms else np.float32)
            block["scales"] = np.column_stack([scales * (lengths > 0), lengths]).astype(np.float32)
        if self.quantiser is not None:
            block["codes"] = self.quantiser.encode(block["vectors"])
        if self.local is not None:
            block[FEATURES_COLUMN] = self.no_features(len(rows)) if features is None else features
        return block

    def no_features(self, count: int) -> NDArray[np.uint8]:
        return np.zeros((count, self.column_widths()[FEATURES_COLUMN] or 0), np.uint8)

    def probes(self, rows: Rows) -> Probes:
        return self.stored_probes(self.embed(rows))

    def stored_probes(self, vectors: Rows) -> Probes:
        """Queries from rows of the `vectors` column."""
        vectors = np.ascontiguousarray(vectors, np.float32)
        if self.slem is None or not self.has_kernel:
            return Probes(vectors)
        terms, scales = self.slem.query_side(vectors)
        return Probes(vectors, terms, scales * vectors.any(axis=1), str(self.slem.kernel), self.slem.gamma_)

    def embed(self, rows: Rows) -> NDArray[np.float32]:
        """Descriptors as the `vectors` column holds them, before rounding."""
        if self.slem is not None and self.has_kernel:
            return np.ascontiguousarray(self.slem.prepared(rows), np.float32)
        vectors = unit_rows(rows) if self.slem is None else self.slem.encode(rows)
        # A SLEM would give every featureless picture one direction, near many others.
        vectors[~rows.any(axis=1)] = 0
        return vectors if self.projection is None else unit_rows(vectors @ self.projection.T)

    def save(self, path: Path) -> None:
        describer = self.describer and {"kind": self.describer.kind, "state": self.describer.state()}
        parts = {
            "describer": describer,
            "slem": self.slem and self.slem.state(),
            "local": self.local and self.local.state(),
            "quantiser": self.quantiser and self.quantiser.state(),
        }
        write_archive(path, _KIND, vars(self) | parts, compress=False)

    @classmethod
    def load(cls, path: Path) -> Self:
        stored = read_archive(path, _KIND)
        dimensions, width = (stored.value(n, int) if n in stored else None for n in ("dimensions", "width"))
        projected = dimensions is not None and width is not None
        quantiser = None
        if "quantiser" in stored:
            quantiser = Quantiser.from_state(stored.section("quantiser"), dimensions or width)
        return cls(
            describer=restore_describer(stored.section("describer")) if "describer" in stored else None,
            slem=Slem.from_state(stored.section("slem")) if "slem" in stored else None,
            takes_default_slem=stored.value("takes_default_slem", bool),
            local=LocalCoder.from_state(stored.section("local")) if "local" in stored else None,
            takes_local_features="takes_local_features" in stored
            and stored.value("takes_local_features", bool),
            precision=stored.value("precision", str) if "precision" in stored else None,
            dimensions=dimensions,
            join_collection=stored.value("join_collection", bool),
            settings=tuple(stored.values("settings", str)),
            width=width,
            projection=stored.array("projection", (dimensions, width)) if projected else None,
            term_count=stored.value("term_count", int),
            precise_terms=stored.value("precise_terms", bool),
            quantiser=quantiser,
        )
