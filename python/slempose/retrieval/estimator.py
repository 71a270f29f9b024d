"""scikit-learn's conventions for estimators, without depending on it."""

import importlib
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import InputError
from slempose.learning.parameters import HasParameters
from slempose.retrieval.rows import Rows, check_rows

Fitted = TypeVar("Fitted")

_CONTAINERS = ("default", "pandas", "polars")


class UnavailableError(InputError, AttributeError):
    """Also an AttributeError, so that `hasattr(estimator, "ridge_")` is false until it is fitted."""


class PoolEstimator(HasParameters, ABC):
    """Learns from a pool of negatives how to compare descriptors. Constructors only store keywords."""

    @abstractmethod
    def fit(self, negatives: ArrayLike, y: object = None) -> Self: ...

    @abstractmethod
    def encode(self, x: ArrayLike) -> NDArray[np.float32]:
        """Unit rows whose dot products are the similarities."""

    @property
    @abstractmethod
    def n_features_in_(self) -> int: ...

    @property
    def transform(self) -> Callable[[ArrayLike], Any]:
        """`transform(x)` is `encode(x)`, as an array or in the data frame that `set_output` chose."""
        self.check_encodes()
        return self._transform

    @property
    def fit_transform(self) -> Callable[..., Any]:
        self.check_encodes()
        return lambda negatives, y=None: self.fit(negatives).transform(negatives)

    def check_encodes(self) -> None:
        """Raises `UnavailableError` if there are no encodings, which is how scikit-learn finds that out."""
        return

    def similarity(self, queries: ArrayLike, database: ArrayLike) -> NDArray[np.float32]:
        """The cosines between encodings, (queries, database)."""
        left, right = self.checked(queries, "queries"), self.checked(database, "database")
        encoded = self.encode(left)
        return encoded @ (encoded if database is queries else self.encode(right)).T

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make `transform` give a "pandas" or "polars" data frame, or with "default" an array."""
        if transform is not None:
            if transform not in _CONTAINERS:
                raise InputError(f"transform must be one of {', '.join(_CONTAINERS)}, not {transform!r}")
            self._sklearn_output_config = {"transform": transform}  # The name that `clone` copies.
        return self

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        count = self.encode(np.empty((0, self.n_features_in_))).shape[1]
        return np.array([f"{type(self).__name__.lower()}{i}" for i in range(count)], object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(required=False), TransformerTags(preserves_dtype=["float32"]))

    def checked(self, x: ArrayLike, name: str) -> Rows:
        """`x` as rows of the width that was fitted."""
        expected, rows = self.n_features_in_, check_rows(x, name)
        if (found := rows.shape[1]) != expected:
            raise InputError(
                f"{name} has {found} dimensions, but {expected} are expected (in scikit-learn's words, X has "
                f"{found} features, but {type(self).__name__} is expecting {expected} features as input)"
            )
        return rows

    def require_fit(self, learnt: Fitted | None) -> Fitted:
        if learnt is None:
            raise UnavailableError(f"this {type(self).__name__} is not fitted yet: call fit(negatives) first")
        return learnt

    def _transform(self, x: Any) -> Any:
        encoded = self.encode(x)
        container = (
            sklearn.get_config()["transform_output"] if (sklearn := sys.modules.get("sklearn")) else None
        )
        container = getattr(self, "_sklearn_output_config", {}).get("transform", container)
        if container in (None, "default"):
            return encoded
        frame, names = importlib.import_module(container).DataFrame, self.get_feature_names_out()
        if container == "polars":
            return frame(encoded, schema=names.tolist(), orient="row")
        return frame(encoded, columns=names, index=x.index if hasattr(x, "iloc") else None)


def check_pool(negatives: ArrayLike) -> Rows:
    pool = check_rows(negatives, "negatives")
    if not len(pool):
        raise InputError("negatives has no rows")
    return pool
