"""Average precision as Holidays and Oxford define it, which is not scikit-learn's."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.datasets.retrieval import RetrievalDataset
from slempose.datasets.retrieval.holidays import holidays, read_names, read_rankings
from slempose.errors import FormatError, InputError
from slempose.io.arrays import as_array
from slempose.io.atomic import PathLike
from slempose.retrieval.rows import Rows

_SCORES_AT_ONCE = 1 << 27

Similarity = Callable[[Rows, Rows], NDArray[Any]]


def average_precision(ranks: ArrayLike, count: int) -> float:
    """The trapezoidal area under the precision-recall curve, from precision 1 at recall 0.

    `ranks` count from 0 and are those of the matches that were found, out of `count` that exist.
    """
    places = np.sort(np.asarray(ranks, np.float64))
    found = np.arange(len(places))
    before = np.divide(found, places, out=np.ones_like(places), where=places > 0)
    return float((before + (found + 1) / (places + 1)).sum() / (2 * count))


def average_precisions(
    scores: ArrayLike, positives: Sequence[ArrayLike], ignored: Sequence[ArrayLike] | None = None
) -> NDArray[np.float64]:
    """One for each row of `scores`, (queries, database). Equal scores keep the database's order."""
    matrix = as_array(scores)
    left_out: Sequence[ArrayLike] = [[]] * len(positives) if ignored is None else ignored
    if matrix.ndim != 2 or not len(matrix) == len(positives) == len(left_out):
        raise InputError(f"scores of shape {matrix.shape} do not fit the labels of {len(positives)} queries")
    precisions = np.empty(len(matrix))
    for query, row in enumerate(matrix):
        if np.isnan(row).any():
            raise InputError(f"the scores of query {query} hold NaN")
        matches = _mask(positives[query], len(row))
        counted = ~_mask(left_out[query], len(row))
        if not (matches := matches & counted).any():
            raise InputError(f"query {query} has no match")
        contenders = np.flatnonzero(counted & (row >= row[matches].min()))
        order = contenders[np.argsort(-row[contenders].astype(np.float64), kind="stable")]
        precisions[query] = average_precision(np.flatnonzero(matches[order]), int(matches.sum()))
    return precisions


def mean_average_precision(
    scores: ArrayLike, positives: Sequence[ArrayLike], *, ignored: Sequence[ArrayLike] | None = None
) -> float:
    """From 0 to 1. For each query, `positives` and `ignored` list columns of `scores`."""
    if not len(positives):
        raise InputError("there are no queries")
    return float(average_precisions(scores, positives, ignored).mean())


def precisions_by(similarity: Similarity, dataset: RetrievalDataset) -> NDArray[np.float64]:
    """Each query's average precision, on a data set of vectors."""
    queries, database = dataset.vectors()
    if dataset.query_rows is not None and len(database) ** 2 <= _SCORES_AT_ONCE // 8:
        # Encodes each row once.
        scores = similarity(database, database)[dataset.query_rows]
        return average_precisions(scores, dataset.positives, dataset.ignored)
    step = max(1, _SCORES_AT_ONCE // len(database))
    parts = [slice(first, first + step) for first in range(0, len(queries), step)]
    return np.concatenate(
        [
            average_precisions(
                similarity(queries[part], database), dataset.positives[part], dataset.ignored[part]
            )
            for part in parts
        ]
    )


def score_holidays_results(folder: PathLike, results: PathLike) -> float:
    """The mAP of a file of rankings in Holidays' official format, on all the names that `folder` lists."""
    names, rankings = read_names(folder), read_rankings(results)
    labels = holidays([Path(name) for name in names], names)
    precisions = []
    for (query,), matches in zip(labels.ignored, labels.positives, strict=True):
        if (ranking := rankings.get(names[query])) is None:
            raise FormatError(f"{results} has no ranking for the query {names[query]}")
        own = ranking.get(names[query], np.inf)
        ranks = [ranking[names[row]] for row in matches if row != query and names[row] in ranking]
        precisions.append(average_precision([rank - (rank > own) for rank in ranks], len(matches) - 1))
    return float(np.mean(precisions))


def _mask(columns: ArrayLike, count: int) -> NDArray[np.bool_]:
    listed = as_array(columns)
    if listed.size and (listed.dtype.kind not in "iu" or listed.min() < 0 or listed.max() >= count):
        raise InputError(f"labels must be column numbers from 0 to {count - 1}")
    mask = np.zeros(count, bool)
    mask[listed.astype(np.intp)] = True
    return mask
