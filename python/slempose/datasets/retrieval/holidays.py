"""INRIA Holidays (Jégou, Douze and Schmid, ECCV 2008). A picture's name says its group."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePath

from slempose.datasets.retrieval.records import RetrievalDataset, from_groups
from slempose.errors import FormatError
from slempose.io.atomic import PathLike
from slempose.io.text import read_rows
from slempose.retrieval.rows import Rows

NAME_LIST = "holidays_images.dat"


def is_holidays_name(name: str | Path) -> bool:
    return bool(re.fullmatch(r"1[0-4]\d{4}", PurePath(name).stem))


def has_holidays_names(names: Sequence[str | Path]) -> bool:
    return all(map(is_holidays_name, names)) and any(PurePath(name).stem.endswith("00") for name in names)


def holidays(items: Sequence[Path] | Rows, names: Sequence[str | Path]) -> RetrievalDataset:
    """The query of a group is its name that ends in 00."""
    stems = [PurePath(name).stem for name in names]
    queries = [row for row, stem in enumerate(stems) if stem.endswith("00")]
    return from_groups("Holidays", items, [stem[:4] for stem in stems], queries)


def read_names(folder: PathLike) -> list[str]:
    """The official list of all pictures, without their extensions."""
    return [PurePath(row.fields[0]).stem for row in read_rows(Path(folder, NAME_LIST))]


def read_rankings(path: PathLike) -> dict[str, dict[str, int]]:
    """The official format of results: each query's name, then pairs of a rank from 0 and a name."""
    rankings: dict[str, dict[str, int]] = {}
    for row in read_rows(path):
        query, ranks, names = PurePath(row.fields[0]).stem, row.fields[1::2], row.fields[2::2]
        if len(ranks) != len(names) or not all(rank.isdecimal() and len(rank) < 16 for rank in ranks):
            raise row.error("expected a query's name, then pairs of a rank and a name")
        if query in rankings:
            raise row.error(f"a second ranking for {query}")
        rankings[query] = {PurePath(name).stem: int(rank) for rank, name in zip(ranks, names, strict=True)}
        if len(set(rankings[query].values())) != len(names):
            raise row.error("a name or a rank occurs twice")
    if not rankings:
        raise FormatError(f"{path} holds no rankings")
    return rankings
