"""Comparing descriptors and methods on one data set."""

import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from slempose.datasets.retrieval import Groups, RetrievalDataset
from slempose.errors import InputError, SlemposeWarning
from slempose.evaluation.retrieval.inputs import Inputs, Negatives, as_set
from slempose.evaluation.retrieval.methods import TITLES, check_fitting, choose_methods
from slempose.evaluation.retrieval.trial import RetrievalScore, Trial
from slempose.io.atomic import PathLike
from slempose.retrieval.descriptors import Descriptor, load_descriptor
from slempose.retrieval.rows import Rows, row_key
from slempose.retrieval.solvers.kernel import KERNELS

PAPER_DESCRIPTORS = ("vlad", "spoc", "fc", "pyramid", "channel-pyramid")
_POOL_DIVISORS = (32, 16, 8, 4, 2)
_RANKS = (16, 64, 128, 256, 512, 1024, 2048)

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class RetrievalResult:
    """What `evaluate_retrieval` found. The two sweeps are empty unless they were asked for."""

    dataset: str
    queries: int
    database: int
    tuned_on: str | None
    scores: list[RetrievalScore]
    by_pool_size: list[RetrievalScore]
    by_rank: list[RetrievalScore]
    unreadable: list[str]
    """The error of each picture that could not be read. It counts as blank, or as a negative is left out."""


def evaluate_retrieval(
    dataset: PathLike | RetrievalDataset | Rows,
    *,
    groups: Groups | None = None,
    descriptors: PathLike | Descriptor | Sequence[PathLike | Descriptor] = (),
    negatives: Negatives | None = None,
    methods: str | Sequence[str] = (),
    tune_on: PathLike | RetrievalDataset | None = None,
    rank: int | None = None,
    join_collection: bool = False,
    sweeps: bool = False,
    cache: bool | PathLike = True,
) -> RetrievalResult:
    """The mAP of every descriptor with every method.

    Args:
        groups: For vectors, as in `read_retrieval_dataset`.
        descriptors: What `load_descriptor` takes. By default "vlad", or none if the data set is of vectors.
        negatives: The pool: pictures, or an array or a file of vectors.
        methods: Of "base", "whitening", "svm", "svm2", "linear", "gaussian" and "poly"; for histograms,
            "bow", "pyramid" and "intersection"; and "stored", the `Slem` that a descriptor carries. By
            default, those of the paper's tables and "stored".
        tune_on: Another data set, on which `ridge` and `gamma` are chosen. By default they are "auto".
        rank: Of every `Slem` that is fitted.
        join_collection: The database joins the pool of every `Slem`, as in `Slem.with_collection`.
        sweeps: Also score smaller pools and lower ranks, for `plot_retrieval`.
        cache: As in `describe_images`.
    """
    test, validation = as_set(dataset, groups), None if tune_on is None else as_set(tune_on).thinned()
    given = [descriptors] if isinstance(descriptors, str | os.PathLike | Descriptor) else list(descriptors)
    given = given or ([] if test.has_vectors else ["vlad"])
    loaded = {
        each.name if isinstance(each, Descriptor) else str(each): load_descriptor(each) for each in given
    }
    if len(loaded) < len(given):
        raise InputError("two descriptors have the same name: save one to a file, and give its path")
    named: dict[str, Descriptor | None] = {**loaded} or {"vectors": None}
    plans = [choose_methods(methods, descriptor, negatives is not None) for descriptor in named.values()]
    if not any(plans):
        raise InputError(f"none of the methods {methods!r} applies to {', '.join(named)}")
    check_fitting(negatives, tune_on, rank)
    if negatives is None and sweeps:
        raise InputError("sweeps and their plots need negatives")

    inputs = Inputs(list(loaded.values()), cache)
    tests = inputs.labelled(test)
    pools = None if negatives is None else inputs.pools(negatives)
    validations = validation and inputs.labelled(validation)
    scores, by_pool_size = [], []
    by_rank: list[RetrievalScore] = []
    for i, (name, descriptor) in enumerate(named.items()):
        pool = pools[i] if pools else None
        given_trial = Trial(
            name, descriptor, tests[i], pool, join_collection, validations[i] if validations else None
        )
        if pool is not None:
            _warn_if_shared(tests[i].vectors(pool.shape[1])[1], pool)
        for method in plans[i]:
            _log.info("%s: %s", name, TITLES[method])
            trial = given_trial.for_method(method)
            scores.append(score := trial.score(method, trial.tune(method, rank), rank=rank))
            if sweeps and method in ("svm", *KERNELS):
                by_pool_size += [*_smaller_pools(trial, score), score]
                by_rank += _lower_ranks(trial, score)
    return RetrievalResult(
        dataset=test.name,
        queries=len(test.queries),
        database=len(test.database),
        tuned_on=validation.name if validation else None,
        scores=scores,
        by_pool_size=by_pool_size,
        by_rank=by_rank,
        unreadable=inputs.unreadable,
    )


def _warn_if_shared(database: Rows, pool: Rows) -> None:
    negatives = set(map(row_key, pool))
    if shared := sum(row_key(row) in negatives for row in database):
        message = (
            f"{shared} of the data set's rows are also negatives; the standard protocol keeps them apart"
        )
        warnings.warn(message, SlemposeWarning, stacklevel=3)


def _smaller_pools(trial: Trial, whole: RetrievalScore) -> Iterator[RetrievalScore]:
    for size in sorted({(whole.negatives or 0) // divisor for divisor in _POOL_DIVISORS} - {0, 1}):
        yield trial.score(whole.method, whole.parameters, rank=whole.rank, negatives=size)


def _lower_ranks(trial: Trial, whole: RetrievalScore) -> Iterator[RetrievalScore]:
    for rank in _RANKS if whole.method in KERNELS and whole.method != "linear" else ():
        if rank < min(whole.negatives or 0, whole.rank or rank + 1):
            yield trial.score(whole.method, whole.parameters, rank=rank)
