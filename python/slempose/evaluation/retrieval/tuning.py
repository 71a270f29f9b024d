"""Choosing a Slem's parameters by cross-validation."""

from dataclasses import dataclass

import numpy as np

from slempose.datasets.retrieval import Groups, RetrievalDataset
from slempose.errors import InputError
from slempose.evaluation.retrieval.grid import Curve, SlemSearch
from slempose.evaluation.retrieval.inputs import Inputs, Negatives, as_set
from slempose.evaluation.retrieval.methods import cosine
from slempose.evaluation.retrieval.metrics import precisions_by
from slempose.io.atomic import PathLike
from slempose.retrieval.descriptors import Descriptor, load_descriptor
from slempose.retrieval.rows import Rows
from slempose.retrieval.slem import Slem

_FOLDS = 5


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """What `tune_slem` chose, and how well it does."""

    slem: Slem
    """Fitted, with the chosen `gamma` and `ridge`."""
    map: float
    """From 0 to 1. Each fold of groups is scored at the ridge that the other folds chose."""
    base_map: float
    """The same queries by plain cosine. If it is as high, SLEM does not help these descriptors."""
    by_ridge: dict[float, float]
    """The mAP of all queries at each ridge that was tried, at the chosen gamma."""


def tune_slem(
    slem: Slem,
    negatives: Negatives,
    validation: PathLike | RetrievalDataset | Rows,
    *,
    groups: Groups | None = None,
    descriptor: PathLike | Descriptor | None = None,
    cache: bool | PathLike = True,
) -> Tuning:
    """Choose those of `slem`'s `gamma` and `ridge` that are "auto". `slem` itself is left as it is.

    Args:
        negatives: The pool: an array or a file of vectors, or pictures.
        validation: A data set, its path, `altered_copies` of unlabelled pictures, or vectors with `groups`.
            At most 500 queries and about 8,000 rows of it are used.
        groups: For vectors, as in `read_retrieval_dataset`.
        descriptor: Needed for pictures.
        cache: As in `describe_images`.
    """
    tuned = slem.unfitted()
    inputs = Inputs([] if descriptor is None else [load_descriptor(descriptor)], cache)
    (labelled,) = inputs.labelled(as_set(validation, groups).thinned())
    (pool,) = inputs.pools(negatives)
    curve = SlemSearch(slem, pool).run(labelled)
    return Tuning(
        slem=tuned.set_params(**curve.parameters).fit(pool),
        map=_cross_validate(curve, labelled),
        base_map=float(precisions_by(cosine, labelled).mean()),
        by_ridge=dict(zip(curve.ridges.tolist(), curve.precisions.mean(axis=1).tolist(), strict=True)),
    )


def _cross_validate(curve: Curve, labelled: RetrievalDataset) -> float:
    # Queries of one group have the same matches, and must not be on both sides.
    fold_of = np.unique([matches.min() for matches in labelled.positives], return_inverse=True)[1] % _FOLDS
    if not fold_of.any():
        raise InputError(f"cross-validation needs at least two groups with matches; {labelled.name} has one")
    held_out = [curve.precisions[curve.best(fold_of != fold), fold_of == fold] for fold in np.unique(fold_of)]
    return float(np.concatenate(held_out).mean())
