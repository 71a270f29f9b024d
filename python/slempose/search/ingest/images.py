"""Adding pictures and videos: walk, plan what each file needs, describe, and commit as it goes."""

import os
import stat
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from slempose.cluster import Cluster, spread
from slempose.errors import InputError, SlemposeWarning, describe, warn_skipped
from slempose.io.folders import matching, walk_files
from slempose.io.kinds import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from slempose.io.video import is_video
from slempose.runtime import progress
from slempose.search.files import is_missing, real_place
from slempose.search.ingest.describing import Describing, Task
from slempose.search.ingest.pending import Pending
from slempose.search.ingest.places import Places
from slempose.search.ingest.planning import Planner
from slempose.search.ingest.pruning import really_gone, refuse_if_unmounted
from slempose.search.records import Changes, Id
from slempose.search.store.names import check_ids
from slempose.search.store.sources import Source
from slempose.search.store.writer import Writer

OnProgress = Callable[[int, int], None]

_FILES_PER_TASK = 8
_UNWANTED = ("excluded", "thumbnail and bin folders")


@dataclass(frozen=True, kw_only=True)
class AddOptions:
    """The arguments of `Index.add`, which explains them."""

    prune: bool
    exclude: Sequence[str]
    stop_excluding: Sequence[str]
    step: int
    on_progress: OnProgress | None

    def refuse_patterns(self) -> None:
        if self.exclude or self.stop_excluding:
            raise InputError("patterns to exclude apply to folders, so they need one")

    def patterns(self, remembered: Sequence[str]) -> tuple[str, ...]:
        if unknown := [each for each in self.stop_excluding if each not in remembered]:
            raise InputError(f"{unknown[0]!r} is not among the excluded patterns, {list(remembered)}")
        return tuple(
            each for each in dict.fromkeys([*remembered, *self.exclude]) if each not in self.stop_excluding
        )


def add_images(writer: Writer, images: Any, ids: Any, options: AddOptions, client: Cluster) -> Changes:
    if isinstance(images, str | os.PathLike) and stat.S_ISDIR(Path(images).stat().st_mode):
        if ids is not None:
            raise InputError("a folder's ids are its files' paths; to choose ids, give a list of pictures")
        return _Adder(writer, options, client).add_folder(Path(images).resolve())
    if options.prune:
        raise InputError("prune forgets the files that a folder has lost, so it needs one")
    options.refuse_patterns()
    listed = _listed(images)
    return _Adder(writer, options, client).add_each(
        listed, None if ids is None else check_ids(ids, len(listed))
    )


class _Adder:
    def __init__(self, writer: Writer, options: AddOptions, client: Cluster) -> None:
        self._writer, self._options, self._client = writer, options, client
        self._changes = Changes()
        encoder, describer = writer.encoder.for_pictures()
        self._describing = Describing(describer, encoder.local)
        self._pending = Pending(writer, encoder)
        self._places = Places(writer)
        self._planner = Planner(self._places, self._pending, self._changes, options.step)
        self._raises = False

    def add_folder(self, folder: Path) -> Changes:
        root = self._places.root_for(folder)
        patterns = self._options.patterns(self._writer.state.excluded)
        paths, unwanted = self._walk(folder, matching(patterns, self._places.roots[root]))
        if self._options.prune:
            refuse_if_unmounted(self._places, folder, map(Path, paths))
        self._writer.stage_state(excluded=patterns)
        self._planner.take_over(folder, root)
        self._run(((Path(path), None) for path in paths), root, len(paths))
        self._sweep(folder, unwanted)
        return self._changes

    def add_each(self, images: Sequence[Any], ids: Sequence[Id] | None) -> Changes:
        """Paths, and with ids also arrays and PIL images."""
        images = [real_place(Path(each)) if isinstance(each, str | os.PathLike) else each for each in images]
        parents = [each.parent for each in images if isinstance(each, Path)]
        if ids is None and len(parents) < len(images):
            raise InputError("pictures that are not files need ids")
        root = self._places.root_for(Path(os.path.commonpath(parents))) if parents else 0
        self._raises = len(images) == 1
        named = list(dict.fromkeys(images).items() if ids is None else zip(images, ids, strict=True))
        self._run(named, root, len(named))
        return self._changes

    def _walk(self, folder: Path, exclude: Callable[[Path], bool]) -> tuple[list[str], set[Path]]:
        """The files to index, and the files and folders that must not be in the index."""
        unwanted = set()

        def unreadable(error: OSError) -> None:
            if Path(error.filename) == folder:
                raise error
            self._skip(Path(error.filename), error)

        def passed_over(path: Path, kind: str) -> None:
            self._changes.passed_over[kind] += 1
            if kind in _UNWANTED:
                unwanted.add(path)

        videos = self._describing.describer.finds_subjects
        suffixes = IMAGE_SUFFIXES | VIDEO_SUFFIXES if videos else IMAGE_SUFFIXES
        paths = list(
            map(str, walk_files(folder, suffixes, unreadable, exclude=exclude, passed_over=passed_over))
        )
        if not paths:
            others = f" ({self._changes.passed_over_in_words()})" if self._changes.passed_over else ""
            kept = "; the index is unchanged" if self._writer.state.rows else ""
            raise InputError(f"{folder} holds no images{' or videos' * videos}{others}{kept}")
        return paths, unwanted

    def _run(self, images: Iterable[tuple[Any, Id | None]], root: int, total: int) -> None:
        videos: list[Task] = []
        client, report = self._client, self._options.on_progress or (lambda *_: None)

        def pictures() -> Iterator[Task]:
            for done, (image, name) in enumerate(progress(images, "indexing", total)):
                report(done - len(videos), total)
                if (task := self._plan(image, root, name)) and is_video(task.image):
                    videos.append(task)
                elif task:
                    yield task

        for task in spread(self._describing, pictures(), client, chunk=_FILES_PER_TASK):
            self._accept(task)
        # Here threads share one video's frames; on a cluster, workers take a video each.
        here = map(replace(self._describing, frames_in_parallel=True), videos)
        described = spread(self._describing, videos, client) if client and videos else here
        for done, task in enumerate(progress(described, "indexing videos", len(videos))):
            report(total - len(videos) + done, total)
            self._accept(task)
        self._pending.commit()
        report(total, total)

    def _plan(self, image: Any, root: int, name: Any) -> Task | None:
        self._pending.commit_if_due()
        if not isinstance(image, Path):
            return Task(Source(name), image, known=self._places.with_id(name) is not None)
        try:
            return self._planner.plan(image, root, name)
        except OSError as error:
            if self._raises or error.filename not in (None, str(image)):  # The index's own disk may be full.
                raise
            self._skip(image, error)
        return None

    def _accept(self, task: Task) -> None:
        if task.error is None:
            if task.vectors is not None and not task.vectors.any(axis=1).all():
                message = f"{task.source.id} has no features, so it scores 0 with everything"
                warnings.warn(message, SlemposeWarning, stacklevel=2)
            self._pending.described.append(task)
            self._planner.count(task)
            self._pending.commit_if_due()
        elif self._raises or not isinstance(task.image, Path):
            raise task.error
        else:
            self._skip(task.image, task.error)

    def _sweep(self, folder: Path, unwanted: set[Path]) -> None:
        """Deals with the folder's indexed files that the walk did not give."""
        missing, excluded = {}, []
        for source in self._places.below(folder):
            path = self._places.path_of(source)
            if unwanted and not source.named and not unwanted.isdisjoint([path, *path.parents]):
                excluded.append(source.id)
            elif is_missing(path):
                missing[source.id] = path
        gone = really_gone(missing) if self._options.prune else []
        if excluded or gone or self._writer.has_staged:
            self._writer.commit(removed=[*excluded, *gone])
        self._changes.excluded, self._changes.pruned = len(excluded), len(gone)
        self._changes.missing = len(missing) - len(gone)

    def _skip(self, path: Path, error: Exception) -> None:
        self._changes.skipped[path] = describe(error)
        warn_skipped(error)


def _listed(images: Any) -> list[Any]:
    one_array = isinstance(images, np.ndarray) and images.ndim < 4 and images.dtype.kind not in "OU"
    if one_array or isinstance(images, str | Image.Image) or not isinstance(images, Iterable):
        return [images]
    return list(images)
