"""The entries that may stand in a group. Keeping any one file of a group must keep the picture."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError
from slempose.io.images import picture_info
from slempose.io.video import is_video
from slempose.retrieval.local import BLOCK_ROWS, FEATURES_COLUMN
from slempose.retrieval.local.stored import feature_count
from slempose.runtime import map_shown
from slempose.search.duplicates.moved_list import read_moves
from slempose.search.files import real_place
from slempose.search.records import Hit
from slempose.search.store.columns import release
from slempose.search.store.snapshot import Snapshot


class Collection:
    """The entries whose files are there and unchanged. Of those with equal bytes, one stands for all."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.usable = snapshot.live > 0
        self.has_pixels = np.zeros(len(snapshot.live), bool)
        """Whether a usable row is a whole picture in a file, and not a vector, a pose or a video's frame."""
        self.entries: dict[int, Hit] = {}
        """Empty for an index of vectors, which has no files to look at, and may have millions of rows."""
        self.twins: dict[int, list[int]] = {}
        """For each row that stands for others, all their rows, its own first."""
        self.linked: set[int] = set()
        """The rows whose files have further names in the index. Moving one could break the others."""
        if snapshot.encoder.describer is not None:
            listed = snapshot.entries(np.flatnonzero(snapshot.live))
            names = sorted(_names_of_files(listed))
            self.entries = {row: _with_size(listed[row]) for row, *_ in names}
            self.linked = {row for row, *others in names if others}
            self._find_twins()

    def drop_changed(self, rows: Iterable[int]) -> None:
        """Reads these rows' files, since a file can change and keep its size and time."""
        changed = list(self._changed(row for row in rows if row in self.entries and row not in self.twins))
        self.usable[changed] = self.has_pixels[changed] = False

    def preference(self, row: int) -> tuple[int, ...]:
        """Sorts the most pixels first, then the most bytes, then by seniority."""
        if row not in self.entries:
            return (row,)
        return -self.pixels(row), -self.file_size(row), *self.seniority(row)

    def seniority(self, row: int) -> tuple[int, ...]:
        """Sorts the likeliest original first: not a link, linked to, the oldest, with the shortest path."""
        if (file := self.entries[row].file) is None:
            return 0, 0, 0, 0, row
        return (
            file.path.is_symlink(),
            row not in self.linked,
            file.modified // 10**9,
            len(str(file.path)),
            row,
        )

    def file_size(self, row: int) -> int:
        file = self.entries[row].file
        return file.size if file else 0

    def size(self, row: int) -> tuple[int, int]:
        file = self.entries[row].file
        return (file.width or 1, file.height or 1) if file else (1, 1)

    def pixels(self, row: int) -> int:
        width, height = self.size(row)
        return width * height

    @functools.cached_property
    def feature_counts(self) -> NDArray[np.int64]:
        stored, counts = self.snapshot.columns[FEATURES_COLUMN], list[int]()
        for first in range(0, len(stored), BLOCK_ROWS):
            counts += map(feature_count, stored[first : first + BLOCK_ROWS])
            release(stored)
        return np.array(counts)

    def _find_twins(self) -> None:
        alike = defaultdict(list)
        for row, hit in self.entries.items():
            alike[(hit.file.digest, hit.frame, hit.box) if hit.file else row].append(row)
        changed = self._changed(row for rows in alike.values() if len(rows) > 1 for row in rows)
        self.usable[:] = False
        for rows in alike.values():
            if same := sorted(set(rows) - changed, key=self.preference):
                hit = self.entries[same[0]]
                self.usable[same[0]] = True
                self.has_pixels[same[0]] = hit.path is not None and hit.box is None and not is_video(hit.path)
                if len(same) > 1:
                    self.twins[same[0]] = same

    def _changed(self, rows: Iterable[int]) -> set[int]:
        files = {row: file for row in rows if (file := self.entries[row].file)}
        distinct = list(set(files.values()))
        states = map_shown(lambda file: file.state(by_content=True), distinct, "checking files")
        unchanged = {file for file, state in zip(distinct, states, strict=True) if state == "present"}
        return {row for row, file in files.items() if file not in unchanged}


def _names_of_files(entries: dict[int, Hit]) -> list[list[int]]:
    """For each file that is there and was not moved aside, the rows that name it, with links last."""

    @functools.cache
    def moved_to(folder: Path) -> set[Path]:
        return {move.aside for move in read_moves(folder)}

    def is_set_aside(path: Path) -> bool:
        return any(path in moved_to(folder) for folder in path.parents)

    names = defaultdict[object, list[tuple[bool, int]]](list)
    for row, hit in entries.items():
        if hit.path is None:
            names[row].append((False, row))
        elif not hit.stale:
            with suppress(OSError):
                status = hit.path.stat()
                if not any(map(is_set_aside, {real_place(hit.path), hit.path.resolve()})):
                    names[status.st_dev, status.st_ino, hit.frame, hit.box].append(
                        (hit.path.is_symlink(), row)
                    )
    return [[row for _, row in sorted(rows)] for rows in names.values()]


def _with_size(hit: Hit) -> Hit:
    """An index of format version 1 does not record it."""
    if hit.file is not None and hit.file.width is None and not is_video(hit.file.path):
        with suppress(OSError, InputError):
            info = picture_info(hit.file.path)
            return replace(hit, file=replace(hit.file, width=info.width, height=info.height))
    return hit
