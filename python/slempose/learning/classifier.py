"""Boosted trees on any real rows, with scikit-learn's conventions."""

import sys
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from scipy.special import expit, log_expit, softmax

from slempose._core import boosting as _kernels
from slempose.errors import InputError
from slempose.io.arrays import as_array
from slempose.learning.boosting import BoostedTrees
from slempose.learning.parameters import HasParameters

Floats = NDArray[np.float64]

MAX_ROUNDS, MAX_DEPTH = 100_000, 6


class BoostedClassifier(HasParameters):
    """GentleBoost over shallow trees (Friedman, Hastie and Tibshirani, Annals of Statistics 28, 2000).

    Each feature is cut into at most 256 bins, at its quantiles. With more than two classes, each is learnt
    against the rest.

    Args:
        rounds: the number of trees.
        depth: of each tree, from 1 to 6. So many features can interact.
        learning_rate: scales each tree, above 0 and at most 1. A lower one needs more rounds.
    """

    def __init__(self, rounds: int = 100, depth: int = 2, *, learning_rate: float = 0.3) -> None:
        self.rounds = rounds
        self.depth = depth
        self.learning_rate = learning_rate

    def fit(self, x: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from `x`, (rows, features), and a class for each row, of any type."""
        self._check_parameters()
        rows = _check_rows(x)
        labels, weights = _check_labels(y, len(rows)), _check_weights(sample_weight, len(rows))
        if not weights.all():
            rows, labels, weights = (each[weights > 0] for each in (rows, labels, weights))
        try:
            classes, numbers = np.unique(labels, return_inverse=True)
        except TypeError as error:
            raise InputError(f"y must hold classes of one type, with none missing ({error})") from error
        if len(classes) < 2:
            raise InputError(f"y must hold two or more classes, but has {len(classes)} class")
        cuts = np.array([_cuts(column) for column in rows.T])
        bins = _kernels.to_bins(rows, cuts)
        self._trees = [
            BoostedTrees.fit(
                bins,
                numbers == number,
                weights=weights / weights.max(),
                rounds=self.rounds,
                depth=self.depth,
                learning_rate=self.learning_rate,
                fewest_to_split=2,
            )
            for number in ([1] if len(classes) == 2 else range(len(classes)))
        ]
        self._cuts, self.classes_, self.n_features_in_ = cuts, classes, rows.shape[1]
        return self

    def decision_function(self, x: ArrayLike) -> Floats:
        """(rows,): the log odds of `classes_[1]`. With more than two classes, (rows, classes)."""
        if not hasattr(self, "classes_"):
            # scikit-learn's users catch its own class, which is a ValueError like ours.
            error = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", InputError)
            raise error("this BoostedClassifier is not fitted yet: call fit(x, y) first")
        rows = _check_rows(x)
        if rows.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {rows.shape[1]} features, but BoostedClassifier is expecting "
                f"{self.n_features_in_} features as input"
            )
        bins = _kernels.to_bins(rows, self._cuts).astype(np.float32)
        odds = 2 * np.stack([trees.margins(bins) for trees in self._trees], axis=1, dtype=np.float64)
        return odds[:, 0] if len(self._trees) == 1 else odds

    def predict(self, x: ArrayLike) -> NDArray[Any]:
        """(rows,): each row's likeliest class."""
        odds = self.decision_function(x)
        return self.classes_[(odds > 0).astype(int) if odds.ndim == 1 else odds.argmax(axis=1)]

    def predict_proba(self, x: ArrayLike) -> Floats:
        """(rows, classes), in the order of `classes_`."""
        odds = self.decision_function(x)
        return expit(np.column_stack([-odds, odds])) if odds.ndim == 1 else softmax(log_expit(odds), axis=1)

    def score(self, x: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows that are predicted rightly."""
        found = self.predict(x)
        right = found == _check_labels(y, len(found))
        return float(np.average(right, weights=_check_weights(sample_weight, len(found))))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def _check_parameters(self) -> None:
        for name, value, most in (("rounds", self.rounds, MAX_ROUNDS), ("depth", self.depth, MAX_DEPTH)):
            if not (isinstance(value, Integral) and 1 <= value <= most):
                raise InputError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}")
        if not (isinstance(self.learning_rate, Real) and 0 < self.learning_rate <= 1):
            raise InputError(f"learning_rate must be above 0 and at most 1, not {self.learning_rate!r}")


def _cuts(column: Floats) -> Floats:
    """Midway between neighbouring values: all of them, or those at the quantiles. Filled up with infinity."""
    values = np.sort(column)
    steps = np.flatnonzero(values[1:] > values[:-1])
    if len(steps) > _kernels.CUTS:
        quantiles = np.arange(1, _kernels.CUTS + 1) * len(values) // (_kernels.CUTS + 1)
        # The step on either side of a value that repeats, and that fills several quantiles.
        after = np.searchsorted(steps, quantiles).clip(max=len(steps) - 1)
        after[:-1] -= (after[:-1] == after[1:]) & (after[:-1] > 0)
        steps = steps[np.unique(after)]
    below, above = values[steps], values[steps + 1]
    cuts = np.full(_kernels.CUTS, np.inf)
    cuts[: len(steps)] = np.minimum(below / 2 + above / 2, np.nextafter(above, below))
    return cuts


def _numbers(values: ArrayLike, name: str) -> Floats:
    if issparse(values):
        raise InputError(f"{name} is sparse, but must be dense: call its toarray()")
    try:
        given = as_array(values)
        if given.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        numbers = np.asarray(given, np.float64)
    except ValueError as error:
        raise InputError(f"{name} must be an array of real numbers ({error})") from error
    if not np.isfinite(numbers).all():
        place = tuple(np.argwhere(~np.isfinite(numbers))[0].tolist())
        raise InputError(f"{name} must not hold NaN or infinity, but has {numbers[place]} at {place}")
    return numbers


def _check_rows(x: ArrayLike) -> Floats:
    rows = _numbers(x, "x")
    if rows.ndim != 2:
        raise InputError(f"x is shaped {rows.shape}. Reshape your data to (rows, features)")
    if not rows.shape[1]:
        raise InputError(f"x has 0 feature(s) (shape={rows.shape}) while a minimum of 1 is required.")
    return rows


def _check_labels(y: ArrayLike, count: int) -> NDArray[Any]:
    labels = np.asarray(y) if hasattr(y, "columns") else as_array(y)
    if labels.shape not in ((count,), (count, 1)):
        raise InputError(f"y should be a 1d array, a class for each of the {count} rows, not {labels.shape}")
    if (labels != labels).any() or (
        labels.dtype.kind == "f" and not np.array_equal(labels, labels.round().clip(-1e15, 1e15))
    ):
        raise InputError("y must hold classes, not NaN or continuous values")
    return labels.ravel()


def _check_weights(sample_weight: ArrayLike | None, count: int) -> Floats:
    if sample_weight is None:
        return np.ones(count)
    weights = _numbers(sample_weight, "sample_weight")
    if weights.shape != (count,) or (weights < 0).any() or not weights.any():
        raise InputError(f"sample_weight must be {count} weights, none negative and not all zero")
    return weights
