"""Keeping an index up to date, and taking things out of it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from slempose.errors import InputError
from slempose.io.atomic import PathLike
from slempose.jobs.search import typed_id
from slempose.retrieval.slem import Slem
from slempose.search import Changes, Index, update_index
from slempose.search.describer_table import load_describer
from slempose.search.files import real_place
from slempose.search.listing import indexed_files
from slempose.search.records import Id
from slempose.search.settings import default_kernel


def build_index(
    source: PathLike,
    path: PathLike,
    *,
    kernel: str | None = None,
    rank: int | None = None,
    verify: bool = False,
    **options: Any,
) -> tuple[Index, Changes]:
    """`update_index`, with the SLEM for its `negatives` given by `kernel` and `rank`."""
    if kernel or rank:
        describer = load_describer(options["descriptor"]) if "descriptor" in options else None
        options["slem"] = Slem(
            kernel=kernel or default_kernel(describer, options.get("dimensions")), rank=rank
        )
    changes = update_index(source, path, **options)
    index = Index.open(path)
    if verify:
        index.verify()
    return index, changes


def remove_entries(index: Index, names: Iterable[str]) -> int:
    """Each name is an id or a folder as it starts ids, or else a path on the disk. No file is touched.

    A name that stands for nothing refuses the whole call.
    """
    files, ids = list(indexed_files(index.snapshot())), []
    for name in names:
        if not (found := _named(index, name, files)):
            raise InputError(f"{index.path} has no entry, file or folder {name!r}")
        ids += found
    return index.remove(ids)


def _named(index: Index, name: str, files: list[tuple[Id, Path]]) -> list[Id]:
    if (entry := typed_id(index, name)) in index:
        return [entry]
    if not name.strip("/"):
        return []
    start = f"{Path(name).as_posix()}/"
    if by_id := [source for source, _ in files if f"{source}/".startswith(start)]:
        return by_id
    places = {real_place(Path(name)), Path(name).resolve()}  # A link, and where it leads.
    return [source for source, path in files if any(map(path.is_relative_to, places))]
