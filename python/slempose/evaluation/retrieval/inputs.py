"""Data sets and pools as vectors, whether they were given as pictures, files or arrays."""

import os
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.datasets.retrieval import RetrievalDataset, from_groups, read_retrieval_dataset
from slempose.errors import InputError, SlemposeWarning, describe
from slempose.io.atomic import PathLike
from slempose.io.images import ImageLike
from slempose.io.vectors import is_vector_file, read_vectors
from slempose.retrieval.descriptors import Descriptor
from slempose.retrieval.descriptors.batch import Images, describe_together
from slempose.retrieval.descriptors.fitting import describe_pool
from slempose.retrieval.estimator import check_pool
from slempose.retrieval.rows import Rows, check_rows

Negatives = Images | Rows


def as_set(
    dataset: PathLike | RetrievalDataset | Rows, groups: Sequence[Hashable] | None = None
) -> RetrievalDataset:
    if groups is not None:
        rows: Any = read_vectors(dataset).values if isinstance(dataset, str | os.PathLike) else dataset
        return from_groups("vectors", check_rows(rows, "the vectors"), list(groups))
    if isinstance(dataset, np.ndarray):
        raise InputError("an array of vectors needs groups=, one label for each row")
    if isinstance(dataset, RetrievalDataset):
        return dataset
    if not isinstance(dataset, str | os.PathLike):
        raise InputError(f"a data set is a path or a RetrievalDataset, not {type(dataset).__name__}")
    return read_retrieval_dataset(dataset)


@dataclass
class Describer:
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
        if isinstance(negatives, np.ndarray):
            pool = check_pool(negatives)
            return [pool] * self._count_for(pool, "negatives")
        return describe_pool(self._needed(), negatives, cache=self.cache)

    def _describe(self, images: Images) -> list[NDArray[np.float32]]:
        def note(_image: ImageLike, error: Exception) -> None:
            self.unreadable.append(describe(error))
            warnings.warn(f"counted as blank: {describe(error)}", SlemposeWarning, stacklevel=2)

        return describe_together(self._needed(), images, cache=self.cache, on_error=note)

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
