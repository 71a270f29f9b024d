"""An index that someone is looking through: building it meanwhile, and reviewing its duplicates."""

import functools
import hashlib
import os
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from slempose.errors import InputError, describe
from slempose.io.cache import cache_folder
from slempose.io.images import Rgb
from slempose.jobs.background import Background
from slempose.jobs.duplicates import move_aside, undo
from slempose.pose.model import PoseModel
from slempose.pose.poses import Poses
from slempose.pose.registry import load_model
from slempose.search import Changes, Index, update_index
from slempose.search.duplicates import MOVED_LIST, Group
from slempose.search.pose_descriptor import PoseDescriber
from slempose.search.records import Id
from slempose.search.store import catalogue

_SECONDS_TO_STOP = 10


@dataclass(frozen=True)
class Moved:
    count: int
    problems: Sequence[str]
    """One line for each file that stayed where it was."""


class OpenCollection:
    """`source` is an index, or else a folder, whose index in the cache is brought up to date meanwhile."""

    def __init__(self, source: Path, *, descriptor: str | None = None, move_to: Path | None = None) -> None:
        self.source = source.resolve(strict=True)
        self.building: Background[Changes] | None = None
        self.finding: Background[list[Group]] | None = None
        self.found_at: int | None = None
        """The index's revision when `finding` began."""
        self._move_to, self._lock = move_to, threading.Lock()
        self._index: Index | None = None
        if not self.source.is_dir():
            raise InputError(f"{source} is neither an index nor a folder of pictures")
        if _is_index(self.source):
            if descriptor is not None:
                raise InputError(f"{source} is an index already, so its descriptor cannot be chosen")
            self.index_path, self._index = self.source, Index.open(source)
        else:
            self.index_path = _cached_index(self.source, descriptor)
            settings: dict = {} if descriptor is None else {"descriptor": descriptor}
            self._update = functools.partial(
                update_index, self.source, self.index_path, prune=True, **settings
            )
            self._build()

    @property
    def has_index(self) -> bool:
        """A new one appears a moment after building starts, and goes again if that fails at once."""
        return self.building is None or _is_index(self.index_path)

    @property
    def index(self) -> Index:
        if not self.has_index:
            raise InputError(f"{self.source} has no index yet")
        self._index = self._index if self._index is not None else Index.open(self.index_path)
        return self._index

    @property
    def pose_describer(self) -> PoseDescriber | None:
        """That of an index of poses."""
        describer = self.index.snapshot().encoder.describer
        return describer if isinstance(describer, PoseDescriber) else None

    def poses_in(self, image: Rgb) -> Poses:
        describer = self.pose_describer
        return (describer.model if describer else self._default_model).predict(image)

    def find_duplicates(self) -> None:
        """Starts `finding`, unless it is under way."""
        index = self.index
        with self._lock:
            if self.finding is None or not self.finding.running:
                self.found_at = index.snapshot().state.revision
                self.finding = Background(lambda _: index.duplicates())

    @property
    def aside_folder(self) -> Path:
        """By default beside the pictures' folder, so that it is not indexed, and never in the cache."""
        if self._move_to is not None:
            return self._move_to.resolve()
        pictures, *_ = [self.source] if self.building else [*self.index.info().folders, self.source]
        return pictures.parent / f"{pictures.name}-duplicates"

    @property
    def can_undo(self) -> bool:
        return (self.aside_folder / MOVED_LIST).exists()

    def move_aside(self, ids: Collection[Id]) -> Moved:
        """Each must be a redundant copy in the groups that were found."""
        groups = [
            Group([group[0], *(each for each in group[1:] if each.redundant and each.id in ids)], group.kind)
            for group in (self.finding and self.finding.result) or []
        ]
        if others := set(ids) - {each.id for group in groups for each in group[1:]}:
            raise InputError(f"{others.pop()} is not a redundant copy: look for duplicates again")
        problems: list[str] = []
        with self._lock:
            moves = move_aside(
                self.index, groups, self.aside_folder, on_error=lambda _, e: problems.append(describe(e))
            )
        return Moved(len(moves), problems)

    def undo(self) -> Moved:
        problems: list[str] = []
        with self._lock:
            moves = undo(self.aside_folder, on_error=lambda _, error: problems.append(describe(error)))
            if self.building and not self.building.running:
                self._build()  # A start since the files were moved has forgotten them.
        return Moved(len(moves), problems)

    def close(self) -> None:
        if self.building:
            self.building.stop(_SECONDS_TO_STOP)

    def _build(self) -> None:
        self.building = Background(lambda report: self._update(on_progress=report))

    @functools.cached_property
    def _default_model(self) -> PoseModel:
        return load_model()


def _is_index(folder: Path) -> bool:
    return (folder / catalogue.FILE_NAME).exists()


def _cached_index(folder: Path, descriptor: str | None) -> Path:
    identity = hashlib.sha256(os.fsencode(f"{folder}\0{descriptor or ''}")).hexdigest()[:12]
    return cache_folder() / "indexes" / f"{folder.name[:40]}-{identity}"
