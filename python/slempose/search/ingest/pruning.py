"""Forgetting the files that a folder has lost, but not those of a disk that is only away."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from slempose.errors import InputError, SlemposeWarning
from slempose.io.folders import walk_files
from slempose.io.kinds import MEDIA_SUFFIXES
from slempose.search.files import digest_of, is_missing
from slempose.search.ingest.places import Places
from slempose.search.records import Id

_DESKTOP_FILES = ("thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r")


def refuse_if_unmounted(places: Places, folder: Path, present: Iterable[Path]) -> None:
    """A mount point has none of its indexed files when its disk is away, under whatever names."""
    lost: dict[int | None, set[bytes | None]] = {}
    for source in places.below(folder):
        if not is_missing(places.path_of(source)):
            return
        lost.setdefault(source.size, set()).add(source.digest)
    if not lost:
        return
    for path in present:
        with suppress(OSError):
            if (size := path.stat().st_size) in lost and digest_of(path) in lost[size]:
                return
    raise InputError(
        f"{folder} has none of its indexed files, so the index is unchanged. Is it mounted? "
        "If they are really gone, add it once without pruning, and then prune"
    )


def really_gone(missing: dict[Id, Path]) -> list[Id]:
    """Those of the missing files that do not lie below a place where a disk may belong."""
    nearest = {parent: _nearest_existing(parent) for parent in {path.parent for path in missing.values()}}
    vacant = set(filter(_is_vacant, set(nearest.values())))
    for folder in sorted(vacant):
        problem = "is empty" if folder.is_dir() else "is a broken link"
        message = f"{folder} {problem}, so its files were not pruned. If no disk belongs there, delete it"
        warnings.warn(message, SlemposeWarning, stacklevel=2)
    return [source for source, path in missing.items() if nearest[path.parent] not in vacant]


def _nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if each.is_dir() or each.is_symlink())


def _is_vacant(folder: Path) -> bool:
    """Whether it holds nothing, or only what a desktop leaves in every folder that it shows."""
    others = []

    def note(path: Path, kind: str) -> None:
        if kind == "other files" and path.name.casefold() not in _DESKTOP_FILES:
            others.append(path)

    return not any(walk_files(folder, MEDIA_SUFFIXES, lambda _: None, passed_over=note)) and not others
