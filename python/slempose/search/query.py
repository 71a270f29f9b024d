"""What the stages of a search pass on: the query, and the candidates that have been found for it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from slempose.cluster import Cluster
from slempose.io.images import Rgb
from slempose.retrieval.rows import unit_rows
from slempose.search.store.encoder import Probes
from slempose.search.store.ranking import merge, rank, score_rows
from slempose.search.store.snapshot import Snapshot

# A rejected hit is usually close to what is wanted, so it may push only a little.
UNLIKE_WEIGHT = 0.25


@dataclass(frozen=True, eq=False)
class Candidates:
    """Rows of a snapshot with their scores, in any order."""

    rows: NDArray[np.int64]
    scores: NDArray[np.floating]
    boxes: NDArray[np.floating] = field(default_factory=lambda: np.empty((0, 4)))
    """(rows, 4): where the query lies in each picture; NaN, as by default, unless that was verified."""

    def __post_init__(self) -> None:
        if not len(self.boxes):
            object.__setattr__(self, "boxes", np.full((len(self.rows), 4), np.nan))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: Any) -> Self:
        """Some of them, by positions or by a mask."""
        return type(self)(self.rows[chosen], self.scores[chosen], self.boxes[chosen])

    def best(self, count: int) -> Self:
        """Best first, with ties going to the entry that was added first."""
        return self.take(np.lexsort((self.rows, -self.scores))[:count])


@dataclass(frozen=True, kw_only=True, eq=False)
class Query:
    """One question to one snapshot. Derive another with `dataclasses.replace`."""

    snapshot: Snapshot
    k: int
    """How many candidates are wanted."""
    allowed: NDArray[np.uint8]
    """For each row, whether it may be a hit."""
    vectors: NDArray[np.float32]
    """As the index stores them. Several, such as a mirror image, are alternatives; feedback needs none."""
    image: Rgb | None = None
    """The picture, cut to its box, if the index has local features."""
    mirror: bool = False
    row: int | None = None
    """The entry that is the query."""
    liked: tuple[int, ...] = ()
    """Rows that are further positives of the query's machine."""
    unliked: tuple[int, ...] = ()
    exact: bool = False
    client: Cluster = None
    cache: dict[str, Any] = field(default_factory=dict)
    """What one stage has worked out for the next. `replace` shares it."""

    def scan(self, count: int) -> Candidates:
        """The `count` allowed rows with the highest cosines, best first."""
        if not (count := min(count, int(np.count_nonzero(self.allowed)))):
            return Candidates(np.empty(0, np.int64), np.empty(0, np.float32))
        probes, weights = self.machine
        if weights is not None:
            rows = np.flatnonzero(self.allowed)
            return Candidates(rows, self.score(rows)).best(count)
        ranked = rank(self.snapshot, self.allowed, probes, count, exact=self.exact, client=self.client)
        (rows,), (scores,) = merge(list(zip(ranked[0][:, None], ranked[1][:, None], strict=True)), count)
        return Candidates(rows, scores).take(rows >= 0)

    def score(self, rows: NDArray[np.int64]) -> NDArray[np.float32]:
        """The cosines of these live rows."""
        probes, weights = self.machine
        scores = score_rows(self.snapshot, probes, rows)
        return (scores if weights is None else np.clip(weights @ scores, -1, 1)).max(axis=0)

    @cached_property
    def machine(self) -> tuple[Probes, NDArray[np.float32] | None]:
        """A probe for each alternative; or, for feedback with a kernel, probes and weights that mix them.

        A SLEM is linear in its positive's features, so that of several positives is the mean of theirs.
        """
        encoder = self.snapshot.encoder
        if not self.liked and not self.unliked:
            return encoder.stored_probes(self.vectors), None
        marked = self.snapshot.columns["vectors"][[*self.liked, *self.unliked]]
        examples = np.concatenate([self.vectors, marked], dtype=np.float32)
        own = np.eye(max(1, len(self.vectors)), len(self.vectors))
        positives = np.hstack([own, np.ones((len(own), len(self.liked)))])
        negatives = np.full((len(own), len(self.unliked)), UNLIKE_WEIGHT / max(1, len(self.unliked)))
        weights = np.hstack([positives / positives.sum(axis=1, keepdims=True), -negatives])
        if encoder.slem is None or not encoder.has_kernel:
            return Probes(unit_rows(weights @ examples)), None
        weights *= examples.any(axis=1)
        squares = ((weights @ encoder.slem.similarity(examples, examples)) * weights).sum(
            axis=1, keepdims=True
        )
        return encoder.stored_probes(examples), (weights / np.sqrt(squares.clip(1e-12))).astype(np.float32)
