"""scikit-learn's conventions for estimators, without depending on it."""

import inspect
from abc import ABC, abstractmethod
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import InputError
from slempose.retrieval.rows import Rows, check_rows

Fitted = TypeVar("Fitted")


class NotFittedError(InputError, AttributeError):
    """Also an AttributeError, so that `hasattr(estimator, "ridge_")` is false until it is fitted."""


class Estimator(ABC):
    """Learns from a pool of negatives how to compare descriptors. Constructors only store keywords."""

    @abstractmethod
    def fit(self, negatives: ArrayLike, y: object = None) -> Self: ...

    @abstractmethod
    def transform(self, x: ArrayLike) -> NDArray[np.float32]: ...

    @property
    @abstractmethod
    def n_features_in_(self) -> int: ...

    def fit_transform(self, negatives: ArrayLike, y: object = None) -> NDArray[np.float32]:
        return self.fit(negatives).transform(negatives)

    def similarity(self, queries: ArrayLike, database: ArrayLike) -> NDArray[np.float32]:
        """The cosines between encodings, (queries, database)."""
        left, right = self._checked(queries, "queries"), self._checked(database, "database")
        encoded = self.transform(left)
        return encoded @ (encoded if database is queries else self.transform(right)).T

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **parameters: Any) -> Self:
        if unknown := sorted(parameters.keys() - self.get_params().keys()):
            raise InputError(f"{type(self).__name__} has no parameter {unknown[0]!r}")
        vars(self).update(parameters)
        return self

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in self.get_params().items())})"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(required=False), TransformerTags(preserves_dtype=["float32"]))

    def _checked(self, x: ArrayLike, name: str) -> Rows:
        return check_rows(x, name, self.n_features_in_)

    def _require_fit(self, learnt: Fitted | None) -> Fitted:
        if learnt is None:
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit(negatives) first")
        return learnt


def check_pool(negatives: ArrayLike, dimensions: int | None = None) -> Rows:
    pool = check_rows(negatives, "negatives", dimensions)
    if not len(pool):
        raise InputError("negatives has no rows")
    return pool
