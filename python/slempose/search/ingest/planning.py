"""Deciding what a file needs. Only bytes that the index has not seen are described."""

import errno
import os
import stat
from pathlib import Path

from slempose.io.video import is_video
from slempose.search.files import digest_of, is_missing, real_place
from slempose.search.ingest.describing import Task
from slempose.search.ingest.pending import Pending
from slempose.search.ingest.places import Places
from slempose.search.records import Changes, Id
from slempose.search.store.sources import Source


class Planner:
    def __init__(self, places: Places, pending: Pending, changes: Changes, step: int) -> None:
        self._places, self._pending, self._changes, self._step = places, pending, changes, step
        self._departed: dict[bytes | None, list[Source]] = {}

    def plan(self, path: Path, root: int, name: Id | None = None) -> Task | None:
        """A task if the file must be described. Otherwise does what else it needs, and counts it."""
        known, found = self._identify(path, root, name)
        if known and known == found:
            self._changes.unchanged += 1
            return None
        found = found._replace(digest=digest_of(path) if self._places.has_size(found.size) else None)
        if known and found.digest and (known.digest, known.step) == (found.digest, found.step):
            self._pending.restamped.append(found.with_details(path))
            self._changes.unchanged += 1
            return None
        former = None if found.named else self._former_self(found, path, known)
        if not known and not found.named:
            found = found._replace(id=self._places.free_id(root, str(found.file), former and former.id))
        if former and not known and former.step == found.step:
            self._pending.renamed.append((former, found.with_details(path)))
            self._changes.moved += 1
            return None
        task = Task(found, path, known=bool(known or former))
        if twin := self._places.twin_of(found):
            self._pending.copy(twin, found.with_details(path))
            self.count(task)
        if former:
            self._pending.removed.append(former.id)
        return None if twin else task

    def count(self, task: Task) -> None:
        self._changes.updated += task.known
        self._changes.added += not task.known

    def take_over(self, folder: Path, root: int) -> None:
        """Files that were indexed with a subfolder get their ids from the wider root."""
        for inner in self._places.inside(folder):
            file = self._places.file_of(self._places.path_of(inner), root)
            name = inner.id if inner.named else self._places.free_id(root, file, inner.id)
            self._pending.renamed.append((inner, inner._replace(id=name, root=root, file=file)))
        self._pending.commit()

    def _identify(self, path: Path, root: int, name: Id | None) -> tuple[Source | None, Source]:
        """The file's record, if it has one, and that record brought up to date as far as `stat` tells."""
        status, file = path.stat(), self._places.file_of(path, root)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "not a regular file", str(path))
        if name is not None:
            known = self._places.with_id(name)
            found = (known or Source(name))._replace(root=root, file=file, named=name != file)
        else:
            known = self._places.at(path)
            namesake = None if known else self._places.with_id(file)
            if namesake and self._places.follow_move(namesake, root):
                known = self._places.at(path)
            found = known or Source(file, root, file, named=False)
        return known, found.stamped(status)._replace(step=self._step if is_video(path) else 1)

    def _former_self(self, found: Source, path: Path, known: Source | None) -> Source | None:
        """An indexed file with these bytes that has left its place. Each is handed out once."""
        if found.digest is None:
            return None
        if found.digest not in self._departed:
            alike = (each for each in self._places.with_content(found) if each != known)
            self._departed[found.digest] = [
                each for each in alike if _has_left(self._places.path_of(each), path)
            ]
        departed = self._departed[found.digest]
        for named in [each for each in departed if each.named]:
            departed.remove(named)
            self._pending.restamped.append(named._replace(root=found.root, file=found.file))
        return departed.pop(0) if departed else None


def _has_left(before: Path, now: Path) -> bool:
    """The old path may still lead to the file: through a link, or on a disk that ignores letter case."""
    if is_missing(before) or real_place(before) == real_place(now):
        return True
    try:
        status = before.lstat()
        return status.st_nlink == 1 and os.path.samestat(status, now.lstat())
    except OSError:
        return False
