"""Retrieval data sets, recognised from their files."""

from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np

from slempose.datasets.retrieval.holidays import has_holidays_names, holidays
from slempose.datasets.retrieval.oxford import PROTOCOLS, is_oxford, read_oxford
from slempose.datasets.retrieval.records import RetrievalSet, from_groups
from slempose.errors import FormatError, InputError
from slempose.io.atomic import PathLike
from slempose.io.images import find_images
from slempose.io.text import read_text
from slempose.io.vectors import is_vector_file, read_vectors
from slempose.retrieval.rows import check_rows

__all__ = ["PROTOCOLS", "RetrievalSet", "from_groups", "read_retrieval_set"]


def read_retrieval_set(
    path: PathLike, *, protocol: str = "original", groups: PathLike | None = None
) -> RetrievalSet:
    """Holidays, Oxford5k, a folder with one subfolder per group, or a file of vectors. Opens no picture.

    Args:
        protocol: Oxford's "original" labels, or the revisited "easy", "medium" or "hard".
        groups: for vectors, a text file with one label a line, or a `.npy` of numbers. It is not needed
            if the vectors have a column of groups, or Holidays' names as ids.
    """
    if protocol not in PROTOCOLS:
        raise InputError(f"protocol must be one of {', '.join(PROTOCOLS)}, not {protocol!r}")
    folder = Path(path)
    oxford = folder.is_dir() and is_oxford(folder)
    if protocol != "original" and not oxford:
        raise InputError(f"only Oxford has the protocol {protocol!r}, and {path} is not Oxford")
    if is_vector_file(path):
        return _read_labelled_vectors(path, groups)
    if groups is not None:
        raise InputError(f"a file of groups goes with a file of vectors, and {path} is not one")
    if oxford:
        return read_oxford(folder, protocol)
    if not (images := find_images(folder)):
        raise FormatError(f"{path} is not a retrieval data set: it holds no images")
    if has_holidays_names(images) and len({image.parent for image in images}) == 1:
        return holidays(images, images)
    places = [image.relative_to(folder).parts for image in images]
    labels = [place[0] if len(place) > 1 else None for place in places]
    if len(set(labels)) < 2:
        raise FormatError(f"{path} is not a retrieval data set: give each group of images its own subfolder")
    return from_groups(folder.resolve().name, images, labels)


def _read_labelled_vectors(path: PathLike, groups: PathLike | None) -> RetrievalSet:
    vectors = read_vectors(path)
    rows = check_rows(vectors.values, str(path))
    if groups is not None:
        return from_groups(Path(path).name, rows, _read_groups(groups))
    if vectors.groups is not None:
        return from_groups(Path(path).name, rows, [group or None for group in vectors.groups])
    if vectors.ids is not None and has_holidays_names(vectors.ids):
        return holidays(rows, vectors.ids)
    raise InputError(f"{path} has no labels: give it a column headed 'group', or a file of groups")


def _read_groups(path: PathLike) -> Sequence[Hashable]:
    if Path(path).suffix.lower() != ".npy":
        return [label for line in read_text(path).split("\n") if (label := line.strip())]
    labels = read_vectors(path).values
    if min(labels.shape) != 1:
        raise FormatError(f"{path} must hold one label for each vector, not the shape {labels.shape}")
    return np.ravel(labels).tolist()
