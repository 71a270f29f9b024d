"""The large-scale experiment: mAP while unrelated rows stream into the database."""

import functools
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.datasets.retrieval import Groups, RetrievalDataset
from slempose.errors import InputError, SlemposeWarning
from slempose.evaluation.retrieval.inputs import Inputs, Negatives, as_set, holds_vectors
from slempose.evaluation.retrieval.methods import check_fitting, choose_methods, cosine, encoder_for
from slempose.evaluation.retrieval.metrics import average_precision
from slempose.evaluation.retrieval.synthetic import synthetic_blocks
from slempose.evaluation.retrieval.trial import Trial
from slempose.io.atomic import PathLike
from slempose.io.vectors import is_vector_file, read_vectors
from slempose.retrieval.descriptors import Descriptor, load_descriptor
from slempose.retrieval.descriptors.batch import list_images
from slempose.retrieval.rows import Rows, check_rows, check_seed, check_whole, row_key, unit_rows
from slempose.runtime import progress

_METHODS = ("base", "svm2", "linear", "poly")
_LAST_MARK_FOR_SVM = 3000
_BLOCK_VALUES = 1 << 22
_PARENT_BLOCKS = 16

Scorer = Callable[[Rows], NDArray[Any]]


@dataclass(frozen=True, kw_only=True)
class DistractorResult:
    """What `evaluate_distractors` found."""

    dataset: str
    real: int
    """Distractors beyond this many are synthetic."""
    maps: dict[str, dict[int, float]]
    """For each method, the mAP from 0 to 1 by the number of distractors."""
    unreadable: list[str]
    """The error of each picture that could not be read."""


def evaluate_distractors(
    dataset: PathLike | RetrievalDataset | Rows,
    distractors: Negatives,
    *,
    groups: Groups | None = None,
    descriptor: PathLike | Descriptor | None = None,
    negatives: Negatives | None = None,
    methods: str | Sequence[str] = (),
    tune_on: PathLike | RetrievalDataset | None = None,
    rank: int | None = None,
    count: int | None = None,
    seed: int = 0,
    cache: bool | PathLike = True,
) -> DistractorResult:
    """The mAP among 0, 100, 300, 1,000... distractors, in memory that does not grow with them.

    Arguments that are not listed are as in `evaluate_retrieval`.

    Args:
        distractors: Pictures, or an array or a file of vectors. Those that are also negatives or in the
            data set are left out.
        methods: By default "base", "linear", "poly", and up to 3,000 distractors the slow "svm2". Without
            negatives, "base" and "stored".
        count: Stop at this many. If there are fewer real ones, synthetic vectors follow them.
        seed: Orders the real distractors, and draws the synthetic ones.
    """
    limit = np.inf if count is None else check_whole(count, "count")
    check_seed(seed)
    check_fitting(negatives, tune_on, rank)
    test = as_set(dataset, groups)
    chosen = None if descriptor is None and test.has_vectors else load_descriptor(descriptor or "vlad")
    default = _METHODS if negatives is not None else ("base", "stored")
    names = choose_methods(methods or default, chosen, negatives is not None)
    if not names or {"bow", "pyramid"} & set(names):
        raise InputError(f"among distractors, compare methods such as {', '.join(_METHODS)}")
    inputs = Inputs([chosen] if chosen else [], cache)
    pool = None if negatives is None else inputs.pools(negatives)[0]
    validation = None if tune_on is None else inputs.labelled(as_set(tune_on).thinned())[0]
    trial = Trial(test.name, chosen, inputs.labelled(test)[0], pool, validation=validation)
    database = trial.test.vectors(None if pool is None else pool.shape[1])[1]
    rows = max(256, min(8192, _BLOCK_VALUES // database.shape[1]))
    stream = _Stream(_real_blocks(distractors, inputs, rows, database.shape[1], seed), [database, pool])
    tallies = {name: _Tally(trial.test, _scorer(trial, name, rank)) for name in names}

    maps, seen = {name: {0: tally.map()} for name, tally in tallies.items()}, 0
    for block in progress(stream.blocks(rows, seed, endless=count is not None), "distractors"):
        while len(block) and seen < limit:
            stop = min(_next_mark(seen), limit)
            part, block = np.split(block, [int(stop - seen)])
            seen += len(part)
            if seen > _LAST_MARK_FOR_SVM and not methods:
                tallies.pop("svm2", None)
            for name, tally in tallies.items():
                tally.add(part)
                if seen == stop or (stream.exhausted and seen == stream.real):
                    maps[name][seen] = tally.map()
        if seen == limit:
            break
    if stream.repeated:
        message = f"{stream.repeated} distractors were left out: they are also negatives or in the data set"
        warnings.warn(message, SlemposeWarning, stacklevel=2)
    return DistractorResult(
        dataset=test.name, real=min(stream.real, seen), maps=maps, unreadable=inputs.unreadable
    )


class _Tally:
    """The rank of every match, which each distractor that scores higher pushes down."""

    def __init__(self, test: RetrievalDataset, scorer: Scorer) -> None:
        self._scorer, self._scores, self._ranks = scorer, [], []
        for row, matches, ignored in zip(
            scorer(test.vectors()[1]), test.positives, test.ignored, strict=True
        ):
            order = np.argsort(-row, kind="stable")
            order = order[~np.isin(order, ignored)]
            self._ranks.append(np.flatnonzero(np.isin(order, matches)))
            self._scores.append(row[order[self._ranks[-1]]])

    def add(self, distractors: Rows) -> None:
        for row, scores, ranks in zip(self._scorer(distractors), self._scores, self._ranks, strict=True):
            ranks += np.searchsorted(np.sort(-row[row > scores[-1]]), -scores)

    def map(self) -> float:
        return float(np.mean([average_precision(ranks, len(ranks)) for ranks in self._ranks]))


class _Stream:
    """The real distractors, and then synthetic ones made from the first of those."""

    def __init__(self, real: Iterable[Rows], taken: list[Rows | None]) -> None:
        self.real = self.repeated = 0
        self.exhausted = False
        self._blocks = real
        self._taken = {row_key(row) for rows in taken if rows is not None for row in rows}

    def blocks(self, rows: int, seed: int, *, endless: bool) -> Iterator[Rows]:
        parents: list[Rows] = []
        usable = filter(len, map(self._unrelated, self._blocks))
        if (block := next(usable, None)) is None:
            raise InputError("every distractor is unreadable, blank, a negative or in the data set")
        while block is not None:
            following = next(usable, None)
            self.real, self.exhausted = self.real + len(block), following is None
            parents += [block] * (endless and len(parents) < _PARENT_BLOCKS)
            yield block
            block = following
        if endless:
            yield from synthetic_blocks(np.concatenate(parents), rows, seed)

    def _unrelated(self, block: Rows) -> Rows:
        kept = [row_key(row) not in self._taken for row in block]
        self.repeated += kept.count(False)
        return block[kept]


def _next_mark(seen: int) -> int:
    return next(mark for power in range(2, 20) for mark in (10**power, 3 * 10**power) if mark > seen)


def _real_blocks(source: Any, inputs: Inputs, rows: int, width: int, seed: int) -> Iterator[Rows]:
    """In random order, because collections are often sorted by their origin."""
    if isinstance(source, str | os.PathLike) and is_vector_file(source):
        source = read_vectors(source).values
    items = check_rows(source, "distractors", width) if holds_vectors(source) else list_images(source)
    order = np.random.default_rng(seed).permutation(len(items))
    parts = (order[first : first + rows] for first in range(0, len(order), rows))
    if isinstance(items, np.ndarray):
        return (items[part] for part in parts)
    return (inputs.usable([items[i] for i in part])[0] for part in parts)


def _scorer(trial: Trial, method: str, rank: int | None) -> Scorer:
    score = _fitted_scorer(trial.for_method(method), method, rank)
    return (lambda rows: score(unit_rows(rows))) if trial.scales_rows(method) else score


def _fitted_scorer(trial: Trial, method: str, rank: int | None) -> Scorer:
    queries = trial.test.vectors()[0]
    encoder = encoder_for(method, rank)
    if method == "stored" and trial.descriptor:
        encoder = trial.descriptor.default_slem()
    elif encoder is not None and trial.pool is not None:
        encoder.set_params(**trial.tune(method, rank)).fit(trial.pool)
    if encoder is None or getattr(encoder, "kernel", "linear") != "linear":
        return functools.partial(encoder.similarity if encoder else cosine, queries)
    encoded, encode = encoder.encode(queries), encoder.encode
    return lambda rows: encoded @ encode(rows).T
