"""Data sets and pools as vectors, whether they were given as pictures, files or arrays."""

import functools
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from slempose.datasets.retrieval import (
    Groups,
    RetrievalDataset,
    from_groups,
    labels_of,
    read_retrieval_dataset,
)
from slempose.errors import InputError, SkippedWarning, describe
from slempose.io.atomic import PathLike
from slempose.io.images import ImageLike
from slempose.io.vectors import is_vector_file, read_vectors
from slempose.retrieval.descriptors import Descriptor
from slempose.retrieval.descriptors.batch import Images, describe_together
from slempose.retrieval.descriptors.fitting import describe_usable, require_negatives
from slempose.retrieval.estimator import check_pool
from slempose.retrieval.rows import Rows, check_rows

Negatives = Images | Rows


def holds_vectors(given: object) -> TypeGuard[Rows]:
    """True of an array, a tensor or a data frame; a data set and pictures are none of these."""
    return hasattr(given, "shape")


def as_set(dataset: PathLike | RetrievalDataset | Rows, groups: Groups | None = None) -> RetrievalDataset:
    if isinstance(dataset, str | os.PathLike):
        return read_retrieval_dataset(dataset, groups=groups)
    if groups is not None:
        given: Any = dataset
        rows = check_rows(given, "the vectors")
        return from_groups("vectors", rows, labels_of(groups, len(rows)))
    if holds_vectors(dataset):
        raise InputError("an array of vectors needs groups=, one label for each row")
    if not isinstance(dataset, RetrievalDataset):
        raise InputError(f"a data set is a path or a RetrievalDataset, not {type(dataset).__name__}")
    return dataset


@dataclass
class Inputs:
    """Gives one result for each descriptor. Vectors are taken as they are, and need none."""

    descriptors: Sequence[Descriptor]
    cache: bool | PathLike = True
    unreadable: list[str] = field(default_factory=list)

    def labelled(self, dataset: RetrievalDataset) -> list[RetrievalDataset]:
        if isinstance(dataset.database, np.ndarray):
            return [dataset] * self._count_for(dataset.database, dataset.name)
        databases = self._describe(dataset.database)
        if dataset.query_rows is not None:
            return [dataset.with_vectors(database) for database in databases]
        return list(map(dataset.with_vectors, databases, self._describe(dataset.queries)))

    def pools(self, negatives: Negatives) -> list[Rows]:
        if isinstance(negatives, str | os.PathLike) and is_vector_file(negatives):
            negatives = read_vectors(negatives).values
        if holds_vectors(negatives):
            pool = check_pool(negatives)
            return [pool] * self._count_for(pool, "negatives")
        return require_negatives(self.usable(negatives))

    def usable(self, images: Images) -> list[Rows]:
        """Without the pictures that are unreadable or blank."""
        on_error = functools.partial(self._note, "skipped")
        return describe_usable(self._needed(), images, cache=self.cache, on_error=on_error)

    def _describe(self, images: Images) -> list[NDArray[np.float32]]:
        on_error = functools.partial(self._note, "counted as blank")
        return describe_together(self._needed(), images, cache=self.cache, on_error=on_error)

    def _note(self, outcome: str, _image: ImageLike, error: Exception) -> None:
        self.unreadable.append(describe(error))
        warnings.warn(f"{outcome}: {describe(error)}", SkippedWarning, stacklevel=2)

    def _needed(self) -> Sequence[Descriptor]:
        if not self.descriptors:
            raise InputError("pictures cannot be compared with vectors: name the descriptor that made those")
        return self.descriptors

    def _count_for(self, rows: Rows, name: str) -> int:
        for descriptor in self.descriptors:
            if descriptor.dimensions != rows.shape[1]:
                expected = f"{descriptor.name} gives {descriptor.dimensions}"
                raise InputError(f"{name} has {rows.shape[1]} dimensions, but {expected}")
        return len(self.descriptors) or 1
