"""One descriptor's vectors of a data set and a pool, and the scores of methods on them."""

import functools
import time
from dataclasses import dataclass, field, replace
from typing import Any

from slempose.datasets.retrieval import RetrievalDataset
from slempose.evaluation.retrieval.grid import SlemSearch, svm_curves
from slempose.evaluation.retrieval.methods import HISTOGRAM_METHODS, encoder_for, without_pool
from slempose.evaluation.retrieval.metrics import Similarity, precisions_by
from slempose.retrieval.baselines import ExemplarSvm
from slempose.retrieval.descriptors import Descriptor
from slempose.retrieval.estimator import PoolEstimator
from slempose.retrieval.rows import Rows, spread_sample, unit_rows
from slempose.retrieval.slem import Slem

_TIMED_ROWS = 128


@dataclass(frozen=True, kw_only=True)
class RetrievalScore:
    """One descriptor with one method."""

    descriptor: str
    method: str
    map: float
    """From 0 to 1."""
    parameters: dict[str, float] = field(default_factory=dict)
    """The `ridge` and `gamma` that were used, where the method has them."""
    negatives: int | None = None
    rank: int | None = None
    encoding_seconds: float | None = None
    """CPU time for one row, within a batch."""


def encoding_seconds(encoder: PoolEstimator, rows: Rows) -> float:
    """The CPU time that one row takes, within a batch."""
    encode = (
        encoder.stored_side if isinstance(encoder, Slem) and encoder.kernel != "linear" else encoder.encode
    )
    timed, started = rows[:_TIMED_ROWS], time.process_time()
    encode(timed)
    return (time.process_time() - started) / len(timed)


@dataclass(frozen=True)
class Trial:
    name: str
    descriptor: Descriptor | None
    test: RetrievalDataset
    pool: Rows | None = None
    join_collection: bool = False
    validation: RetrievalDataset | None = None

    def scales_rows(self, method: str) -> bool:
        """The base compares vectors by cosine, so its rivals must not meet their lengths either."""
        return self.descriptor is None and method not in HISTOGRAM_METHODS

    def for_method(self, method: str) -> "Trial":
        return self._at_unit_length if self.scales_rows(method) else self

    @functools.cached_property
    def _at_unit_length(self) -> "Trial":
        def scaled(dataset: RetrievalDataset) -> RetrievalDataset:
            queries, database = map(unit_rows, dataset.vectors())
            return dataset.with_vectors(database, queries)

        pool = None if self.pool is None else unit_rows(self.pool)
        validation = self.validation and scaled(self.validation)
        return replace(self, test=scaled(self.test), pool=pool, validation=validation)

    def tune(self, method: str, rank: int | None = None) -> dict[str, float]:
        """The parameters that do best on `validation`; none without it."""
        if self.validation is None or self.pool is None:
            return {}
        encoder = encoder_for(method, rank)
        if isinstance(encoder, Slem):
            return SlemSearch(encoder, self.pool).run(self.validation).parameters
        if isinstance(encoder, ExemplarSvm):
            return svm_curves(encoder, self.pool, [self.validation])[0].parameters
        return {}

    def score(
        self, method: str, parameters: Any = None, *, rank: int | None = None, negatives: int | None = None
    ) -> RetrievalScore:
        """With `negatives`, only that many rows of the pool are used."""
        if method == "stored" and self.descriptor and (stored := self.descriptor.default_slem()):
            return self._score_fitted(method, stored, stored.n_samples_seen_)
        if (encoder := encoder_for(method, rank)) is None or self.pool is None:
            plain = without_pool(method, self.descriptor)
            return RetrievalScore(descriptor=self.name, method=method, map=self._map(plain))
        pool = spread_sample(self.pool, negatives or len(self.pool))
        return self._score_fitted(method, encoder.set_params(**parameters or {}).fit(pool), len(pool))

    def _score_fitted(self, method: str, encoder: PoolEstimator, negatives: int) -> RetrievalScore:
        database = self.test.vectors(encoder.n_features_in_)[1]
        if self.join_collection and isinstance(encoder, Slem):
            encoder = encoder.with_collection(database)
        accuracy = self._map(encoder.similarity)
        slem = encoder if isinstance(encoder, Slem) else None
        seconds = encoding_seconds(encoder, database)
        used = {"ridge": encoder.ridge_} if isinstance(encoder, Slem | ExemplarSvm) else {}
        if slem and slem.kernel in ("poly", "gaussian"):
            used["gamma"] = slem.gamma_
        return RetrievalScore(
            descriptor=self.name,
            method=method,
            map=accuracy,
            parameters=used,
            negatives=negatives,
            rank=slem.rank if slem else None,
            encoding_seconds=seconds,
        )

    def _map(self, similarity: Similarity) -> float:
        return float(precisions_by(similarity, self.test).mean())
