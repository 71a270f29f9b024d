"""Oxford5k (Philbin et al., CVPR 2007), with its original or its revisited labels (Radenović et al., 2018).

Of a subset, only the matches that are present count, and queries left without any are skipped.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from slempose.datasets.retrieval.records import RetrievalDataset
from slempose.errors import FormatError, InputError
from slempose.io.images import find_images
from slempose.io.matlab import read_matlab
from slempose.io.text import read_rows
from slempose.retrieval.descriptors import Region

# Name: the revisited lists that are matches, and those that are ignored.
_REVISITED = {
    "easy": (["easy"], ["junk", "hard"]),
    "medium": (["easy", "hard"], ["junk"]),
    "hard": (["hard"], ["junk", "easy"]),
}
PROTOCOLS = ("original", *_REVISITED)
_CROPS = "query_img"
_REVISITED_FILE = "gnd_roxford5k.mat"


class _Query(NamedTuple):
    source: str
    box: list[float]
    positives: list[str]
    ignored: list[str]


def is_oxford(folder: Path) -> bool:
    return bool(_query_files(folder)) or (folder / _REVISITED_FILE).exists()


def read_oxford(folder: Path, protocol: str) -> RetrievalDataset:
    """Queries are cut from their source pictures, unless `query_img/` holds them ready-cut."""
    found = find_images(folder)
    ready = {path.stem: path for path in found if path.parent.name == _CROPS}
    images = {path.stem: path for path in found if path.parent.name != _CROPS}
    original = dict(map(_read_query, _query_files(folder)))
    if protocol == "original":
        if not original:
            raise InputError(f"{folder} has only the revisited labels: choose from {', '.join(_REVISITED)}")
        names, queries = list(images), list(original.values())
    else:
        listed, queries = _read_revisited(folder / _REVISITED_FILE, protocol)
        names = [name for name in listed if name in images]
    crops = {(query.source, *query.box): ready[name] for name, query in original.items() if name in ready}
    row_of = {name: row for row, name in enumerate(names)}

    def rows(wanted: Iterable[str]) -> np.ndarray:
        return np.array(sorted({row_of[name] for name in wanted if name in row_of}), np.intp)

    regions, positives, ignored = [], [], []
    for query in queries:
        image = crops.get((query.source, *query.box)) if ready else images.get(query.source)
        if image is not None and len(matches := rows(set(query.positives) - set(query.ignored))):
            regions.append(Region(image, None if ready else query.box))
            positives.append(matches)
            ignored.append(rows(query.ignored))
    if not regions:
        raise FormatError(f"{folder} has Oxford's labels, but no query's picture together with a match")
    name = "Oxford" if protocol == "original" else f"Oxford (revisited, {protocol})"
    database = [images[stem] for stem in names]
    return RetrievalDataset(
        name=name, database=database, queries=regions, positives=positives, ignored=ignored
    )


def _query_files(folder: Path) -> list[Path]:
    return sorted([*folder.glob("[!.]*_query.txt"), *folder.glob("*/[!.]*_query.txt")])


def _read_query(path: Path) -> tuple[str, _Query]:
    name = path.name.removesuffix("_query.txt")
    lines = list(read_rows(path))
    if len(lines) != 1:
        raise FormatError(f"{path} must hold one line, a picture's name and x1 y1 x2 y2")

    def listed(*kinds: str) -> Iterator[str]:
        for kind in kinds:
            yield from (row.fields[0] for row in read_rows(path.with_name(f"{name}_{kind}.txt")))

    source, box = lines[0].fields[0].removeprefix("oxc1_"), lines[0].numbers(4, start=1)
    return name, _Query(source, box, list(listed("good", "ok")), list(listed("junk")))


def _read_revisited(path: Path, protocol: str) -> tuple[list[str], list[_Query]]:
    images, sources, truths = (np.atleast_1d(read_matlab(path, key)) for key in ("imlist", "qimlist", "gnd"))
    by_number = dict(enumerate(map(str, images), start=1))
    try:
        queries = [
            _Query(
                str(source),
                np.asarray(truth["bbx"], float).reshape(4).tolist(),
                *(
                    [by_number[n] for key in keys for n in np.ravel(truth[key])]
                    for keys in _REVISITED[protocol]
                ),
            )
            for source, truth in zip(sources, truths, strict=True)
        ]
    except (LookupError, TypeError, ValueError) as error:
        raise FormatError(f"{path} does not hold the revisited labels ({error})") from error
    return list(by_number.values()), queries
