"""Adding pictures and videos: only what has changed is described."""

import errno
import itertools
import os
import stat
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from slempose.cluster import Cluster, spread
from slempose.errors import InputError, SlemposeWarning, describe, warn_skipped
from slempose.io.video import is_video
from slempose.runtime import progress
from slempose.search.catalogue import Id, check_ids
from slempose.search.files import (
    Describing,
    Job,
    digest_of,
    emptied_folder,
    is_missing,
    walk,
)
from slempose.search.pending import Pending
from slempose.search.records import Changes, Source
from slempose.search.roots import Roots
from slempose.search.writer import Writer

_FILES_PER_TASK = 8


def add_images(writer: Writer, images: Any, ids: Any, *, prune: bool, step: int, client: Cluster) -> Changes:
    is_folder = isinstance(images, str | os.PathLike) and stat.S_ISDIR(Path(images).stat().st_mode)
    if prune and not is_folder:
        raise InputError("prune forgets the files that a folder has lost, so it needs one")
    if ids is not None and is_folder:
        raise InputError("a folder's ids are its files' paths; to choose ids, give a list of pictures")
    adder = _Adder(writer, step, client)
    if is_folder:
        adder.add_folder(Path(images).resolve(), prune)
    else:
        listed = _listed(images)
        adder.add_each(listed, None if ids is None else check_ids(ids, len(listed)))
    return adder.changes


class _Adder:
    """Decides what each file needs, and counts."""

    def __init__(self, writer: Writer, step: int, client: Cluster) -> None:
        self.changes = Changes()
        self._writer, self._client, self._step = writer, client, step
        encoder, self._describer = writer.encoder.for_pictures()
        self._pending = Pending(writer, encoder)
        self._roots = Roots(writer)
        self._clashes: list[tuple[Source, Job]] = []
        self._guards_other_folders = False
        self._raises = False

    def add_folder(self, folder: Path, prune: bool) -> None:
        def unreadable(error: OSError) -> None:
            if Path(error.filename) == folder:
                raise error
            self._skip(Path(error.filename), error)

        videos = self._describer.finds_subjects
        total = sum(1 for _ in walk(folder, videos))
        paths = walk(folder, videos, unreadable)
        if not total and not any(paths):
            kept = "; the index is unchanged" if self._writer.state.rows else ""
            raise InputError(f"{folder} holds no images{' or videos' * videos}{kept}")
        root = self._roots.containing(folder)
        if prune and self._roots.has_lost_everything(root, folder):
            raise InputError(
                f"{folder} has none of its indexed files, so the index is unchanged. Is it mounted? "
                "If they are really gone, add it once without pruning, and then prune"
            )
        self._guards_other_folders = True
        self._run((self._file_job(path, root) for path in paths), total)
        missing = {source: path for source, path in self._roots.files(root, folder) if is_missing(path)}
        if prune and missing:
            self.changes.pruned = self._prune(missing)
        self.changes.missing = len(missing) - self.changes.pruned

    def add_each(self, images: Sequence[Any], ids: Sequence[Id] | None) -> None:
        """Paths, and with ids also arrays and PIL images."""
        paths = {
            i: _absolute(image) for i, image in enumerate(images) if isinstance(image, str | os.PathLike)
        }
        if ids is None and len(paths) < len(images):
            raise InputError("pictures that are not files need ids")
        parents = {path.parent for path in paths.values()}
        root = self._roots.containing(Path(os.path.commonpath(list(parents)))) if paths else 0
        if ids is None:
            jobs: Iterable[Job] = (self._file_job(path, root) for path in dict.fromkeys(paths.values()))
        else:
            jobs = (
                self._file_job(paths[i], root, ids[i]) if i in paths else Job(Source(ids[i]), image)
                for i, image in enumerate(images)
            )
        self._raises = len(images) == 1
        self._run(jobs, len(images))

    def _prune(self, missing: dict[Id, Path]) -> int:
        """An empty folder may be a disk's mount point, so what it held stays."""
        emptied = {parent: emptied_folder(parent) for parent in {path.parent for path in missing.values()}}
        for folder in sorted(filter(None, set(emptied.values()))):
            _warn(f"{folder} is empty, so its files were not pruned. If no disk belongs there, delete it")
        gone = [source for source, path in missing.items() if not emptied[path.parent]]
        self._writer.commit(removed=gone)
        return len(gone)

    def _file_job(self, path: Path, root: int, source: Id | None = None) -> Job:
        file = path.relative_to(self._roots.paths[root]).as_posix()
        step = self._step if is_video(path) else 1
        return Job(Source(file if source is None else source, root, file, step=step), path)

    def _run(self, jobs: Iterable[Job], total: int) -> None:
        videos: list[Job] = []

        def pictures() -> Iterator[Job]:
            planned = filter(None, map(self._plan, progress(jobs, "indexing", total)))
            for job in itertools.chain(planned, self._settled_clashes()):
                if is_video(job.image):
                    videos.append(job)
                else:
                    yield job

        def described_videos() -> Iterable[Job]:
            # Here threads share one video's frames; on a cluster, workers take a video each.
            if self._client is None:
                return map(Describing(self._describer, self._step, frames_in_parallel=True), videos)
            return spread(Describing(self._describer, self._step), videos, self._client) if videos else []

        for job in spread(Describing(self._describer), pictures(), self._client, chunk=_FILES_PER_TASK):
            self._accept(job)
        for job in progress(described_videos(), "indexing videos", len(videos)):
            self._accept(job)
        self._pending.commit()
        self._roots.follow_moves()

    def _settled_clashes(self) -> Iterator[Job]:
        """A file takes the id of another folder's only if most such files show that the folder has moved."""
        counts = Counter((known.root, job.source.root) for known, job in self._clashes)
        for known, job in self._clashes:
            roots: Any = known.root, job.source.root
            if self._roots.adopted[roots] >= counts[roots]:
                yield job
            else:
                problem = (
                    f"{job.image} has the id of {self._roots.path_of(known)}: index a folder that holds both"
                )
                self._accept(replace(job, error=InputError(problem)))

    def _plan(self, job: Job) -> Job | None:
        """The job if its picture must be described. Otherwise does what else it needs."""
        self._pending.commit_if_due()
        known = self._roots.source(job.source.id)
        job = replace(job, known=known is not None)
        if not isinstance(path := job.image, Path):
            return job
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise OSError(errno.EINVAL, "not a regular file", str(path))
            source = job.source._replace(size=status.st_size, modified=status.st_mtime_ns)
            if known is not None and known._replace(digest=None) == source:
                self.changes.unchanged += 1
                return None
            # Renaming and moving keep a file's size and time, so those find the files worth comparing.
            alike = (known is not None and known.size == source.size) or self._roots.has_stamp(source)
            source = source._replace(digest=digest_of(path) if alike else None)
        except OSError as error:
            self._accept(replace(job, error=error))
            return None
        if alike and known is not None and (known.digest, known.step) == (source.digest, source.step):
            self._restamp(known, source)
        elif self._guards_other_folders and known is not None and known.root not in (None, source.root):
            self._clashes.append((known, replace(job, source=source)))
        elif alike and (twin := self._roots.twin_of(source)):
            self._copy(twin, replace(job, source=source))
        else:
            return replace(job, source=source)
        return None

    def _restamp(self, known: Source, source: Source) -> None:
        self._pending.restamped.append(source)
        self.changes.unchanged += 1
        if known.root is not None and source.root is not None and known.root != source.root:
            self._roots.adopted[known.root, source.root] += 1

    def _copy(self, twin: Source, job: Job) -> None:
        self._pending.copy(twin, job.source)
        if twin.root != job.source.root and self._roots.path_of(twin) == job.image:
            self._pending.superseded.append(twin.id)
        self._count(job)

    def _accept(self, job: Job) -> None:
        if job.error is None:
            if job.vectors is not None and not job.vectors.any(axis=1).all():
                _warn(f"{job.source.id} has no features, so it scores 0 with everything")
            self._pending.described.append(job)
            self._count(job)
            self._pending.commit_if_due()
        elif self._raises or not isinstance(job.image, Path):
            raise job.error
        else:
            self._skip(job.image, job.error)

    def _count(self, job: Job) -> None:
        self.changes.updated += job.known
        self.changes.added += not job.known

    def _skip(self, path: Path, error: Exception) -> None:
        self.changes.skipped[path] = describe(error)
        warn_skipped(error)


def _listed(images: Any) -> list[Any]:
    one_array = isinstance(images, np.ndarray) and images.ndim < 4 and images.dtype.kind not in "OU"
    if one_array or isinstance(images, str | Image.Image) or not isinstance(images, Iterable):
        return [images]
    return list(images)


def _absolute(image: Any) -> Path:
    """A link keeps its own name, as it does when its folder is walked."""
    return Path(image).parent.resolve() / Path(image).name


def _warn(message: str) -> None:
    warnings.warn(message, SlemposeWarning, stacklevel=2)
