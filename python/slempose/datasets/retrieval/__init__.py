"""Retrieval data sets, recognised from their files."""

import os
import warnings
from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np

from slempose.datasets.retrieval.holidays import has_holidays_names, holidays, is_holidays_name
from slempose.datasets.retrieval.oxford import PROTOCOLS, is_oxford, read_oxford
from slempose.datasets.retrieval.records import RetrievalDataset, from_groups
from slempose.errors import FormatError, InputError, SlemposeWarning
from slempose.io.atomic import PathLike
from slempose.io.images import find_images
from slempose.io.text import read_text
from slempose.io.vectors import is_vector_file, read_vectors
from slempose.retrieval.rows import check_rows

__all__ = ["PROTOCOLS", "Groups", "RetrievalDataset", "from_groups", "labels_of", "read_retrieval_dataset"]

Groups = PathLike | Sequence[Hashable]

_TITLE_LINES = 2  # a title, and a heading


def read_retrieval_dataset(
    path: PathLike, *, protocol: str = "original", groups: Groups | None = None
) -> RetrievalDataset:
    """Holidays, Oxford5k, a folder with one subfolder per group, or a file of vectors. Opens no picture.

    Args:
        protocol: Oxford's "original" labels, or the revisited "easy", "medium" or "hard".
        groups: For vectors, a label for each row: a sequence, a text file with one a line, or a `.npy`
            of numbers. Equal labels match, and -1 or NaN matches nothing. It is not needed if the vectors
            have a column of groups, or Holidays' names as ids.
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
        raise InputError(f"groups go with a file of vectors, and {path} is not one")
    if oxford:
        return read_oxford(folder, protocol)
    if not (images := find_images(folder)):
        raise FormatError(f"{path} is not a retrieval data set: it holds no images")
    fullest = Counter(image.parent for image in images).most_common(1)[0][0]
    named = [image for image in images if image.parent == fullest and is_holidays_name(image)]
    if 2 * len(named) > len(images) and has_holidays_names(named):
        if strays := len(images) - len(named):
            message = f"{path} is taken for Holidays, without the {strays} pictures that are no part of that"
            warnings.warn(message, SlemposeWarning, stacklevel=2)
        return holidays(named, named)
    places = [image.relative_to(folder).parts for image in images]
    labels = [place[0] if len(place) > 1 else None for place in places]
    if len(set(labels) - {None}) < 2:
        raise FormatError(f"{path} is not a retrieval data set: give each group of images its own subfolder")
    return from_groups(folder.resolve().name, images, labels)


def _read_labelled_vectors(path: PathLike, groups: Groups | None) -> RetrievalDataset:
    vectors = read_vectors(path)
    rows = check_rows(vectors.values, str(path))
    if groups is not None:
        return from_groups(Path(path).name, rows, labels_of(groups, len(rows)))
    if vectors.groups is not None:
        return from_groups(Path(path).name, rows, vectors.groups)
    if vectors.ids is not None and has_holidays_names(vectors.ids):
        return holidays(rows, vectors.ids)
    raise InputError(f"{path} has no labels: give it a column headed 'group', or a file of groups")


def labels_of(groups: Groups, count: int) -> Sequence[Hashable]:
    if isinstance(groups, str | os.PathLike):
        return _read_groups(groups, count)
    return (
        groups.tolist() if hasattr(groups, "tolist") else list(groups)
    )  # A tensor's items are never equal keys.


def _read_groups(path: PathLike, count: int) -> Sequence[Hashable]:
    if Path(path).suffix.lower() == ".npy":
        labels = np.ravel(read_vectors(path).values).tolist()
    else:
        labels = [label for line in read_text(path).split("\n") if (label := line.strip())]
        surplus = len(labels) - count
        if 0 < surplus <= _TITLE_LINES and set(labels[:surplus]).isdisjoint(labels[surplus:]):
            del labels[:surplus]
    if len(labels) != count:
        raise FormatError(f"{path} has {len(labels)} labels, but there are {count} vectors")
    if len(set(labels)) == count:
        raise FormatError(f"no label occurs twice in {path}: it must hold each vector's group, and no names")
    return labels
