"""Moving redundant copies aside, and putting them back. No picture is ever deleted or replaced."""

import errno
import filecmp
import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from slempose.errors import InputError
from slempose.io.atomic import PathLike, claiming, remove_abandoned, replacing
from slempose.jobs.job import Job, OnError
from slempose.search import Hit, Index
from slempose.search.duplicates import Group
from slempose.search.duplicates.moved_list import MOVED_LIST, Move, read_moves, write_moves
from slempose.search.files import IndexedFile, real_place
from slempose.search.store.columns import flush_to_disk


def count_stale(index: Index) -> int:
    """The files that are in no group because they are missing or have changed."""
    return len({hit.path for hit in _entries(index) if hit.stale})


def move_aside(
    index: Index, groups: Iterable[Group], folder: PathLike, *, on_error: OnError | None = None
) -> list[Move]:
    """Move each group's redundant files into `folder`, under their paths from the indexed folder.

    A file moves only if it and its group's first file are still as they were indexed. `on_error` is told of
    each file that stays for such a reason, and the others go on; by default the error is raised.
    """
    folder, roots = Path(folder).resolve(), index.info().folders
    _check_folder(folder, index)
    planned = {
        member.file: group[0].file
        for group in groups
        for member in group[1:]
        if member.redundant and member.file and group[0].file
    }
    if not planned:
        return []
    folder.mkdir(parents=True, exist_ok=True)
    with Job(on_error=on_error) as job, claiming(folder / MOVED_LIST):
        earlier = [move for move in read_moves(folder) if os.path.lexists(move.aside)]
        taken = {move.aside for move in earlier}
        moves = [_plan(file.path, folder, roots, taken) for file in planned]
        # The list comes first, so that whatever an interrupted run has moved can be put back.
        write_moves(folder, [*earlier, *moves])
        done = []
        for move, (file, kept) in zip(moves, planned.items(), strict=True):
            with job.attempt(file.path):
                _check_pair(file, kept)
                _move(move.original, move.aside)
                done.append(move)
        write_moves(folder, [*earlier, *done])
    return done


def undo(folder: PathLike, *, on_error: OnError | None = None) -> list[Move]:
    """Put back what `move_aside` moved into `folder`. A file whose place is taken stays, as an error."""
    folder = Path(folder).resolve()
    if not (folder / MOVED_LIST).exists():
        raise InputError(f"nothing was moved to {folder}: it has no {MOVED_LIST}")
    with Job(on_error=on_error) as job, claiming(folder / MOVED_LIST):
        moves, done = read_moves(folder), []
        for move in moves:
            with job.attempt(move.aside):
                if _is_half_done(move):
                    move.aside.unlink()
                    done.append(move)
                # An interrupted run may not have come to it, or may have put it back already.
                elif os.path.lexists(move.aside) or not os.path.lexists(move.original):
                    _check_collection(move)
                    _move(move.aside, move.original)
                    done.append(move)
        write_moves(folder, [move for move in moves if os.path.lexists(move.aside)])
    for inner in sorted({parent for move in moves for parent in move.aside.parents}, reverse=True):
        if folder in inner.parents:
            with suppress(OSError):
                inner.rmdir()
    return done


def _check_folder(folder: Path, index: Index) -> None:
    """People empty the folder when they have looked through it, so it must hold nothing that is to stay."""
    if folder.is_relative_to(index.path):
        raise InputError(f"{folder} is inside the index: choose another folder")
    if folder.exists() and any(folder.iterdir()):
        paths = (hit.path for hit in _entries(index) if hit.path and not hit.stale)
        moved = {move.aside for move in read_moves(folder)}
        places = (
            place
            for path in paths
            if real_place(path) not in moved
            for place in (real_place(path), path.resolve())
        )
        if any(place.is_relative_to(folder) and place not in moved for place in places):
            raise InputError(f"{folder} holds indexed pictures: move the copies to a new folder")


def _check_collection(move: Move) -> None:
    """A folder that was deleted once it was empty is made again, but not one whose disk is away."""
    if not move.original.parent.is_dir() and not (
        move.collection.is_dir() and any(move.collection.iterdir())
    ):
        raise InputError(
            f"{move.aside} stays, because {move.collection} is missing or empty. "
            f"If that was not renamed or unmounted, make the folder {move.original.parent}"
        )


def _is_half_done(move: Move) -> bool:
    """Whether the file is in both places, as it is for a moment during a move."""
    paths = move.original, move.aside
    if not all(map(os.path.lexists, paths)) or move.original.parent.samefile(move.aside.parent):
        return False
    if any(path.is_symlink() for path in paths):
        return all(path.is_symlink() for path in paths) and move.original.readlink() == move.aside.readlink()
    return filecmp.cmp(*paths, shallow=False)


def _entries(index: Index) -> Iterable[Hit]:
    snapshot = index.snapshot()
    return snapshot.entries(snapshot.live.nonzero()[0]).values() if snapshot.encoder.describer else ()


def _check_pair(file: IndexedFile, kept: IndexedFile) -> None:
    if (state := kept.state(by_content=True)) != "present":
        raise InputError(f"{file.path} was not moved: the copy to keep, {kept.path}, is {state}")
    if (state := file.state(by_content=True)) != "present":
        raise InputError(f"{file.path} was not moved: it is {state}")
    if file.path.samefile(kept.path):
        raise InputError(f"{file.path} was not moved: {kept.path} is only another name for it")


def _plan(path: Path, folder: Path, roots: Sequence[Path], taken: set[Path]) -> Move:
    root = next((root for root in roots if path.is_relative_to(root)), path.parent)
    name = wanted = folder / path.relative_to(root)
    number = 1
    while name in taken or os.path.lexists(name):
        number += 1
        name = wanted.with_stem(f"{wanted.stem}-{number}")
    taken.add(name)
    return Move(path, name, root)


def _move(source: Path, target: Path) -> None:
    """Unlike a rename, this fails if the target exists. The source goes only once the target is whole."""
    source.lstat()
    target.parent.mkdir(parents=True, exist_ok=True)
    if os.path.lexists(target):
        raise _taken(source, target)
    if source.is_symlink():
        target.symlink_to(source.readlink())
    else:
        try:
            os.link(source, target)
        except FileExistsError:
            raise
        except OSError:  # Another disk, or one without hard links.
            _copy(source, target)
    try:
        source.unlink()
    except OSError:  # Such as on a read-only disk.
        if os.path.lexists(source):
            target.unlink()
        raise


def _copy(source: Path, target: Path) -> None:
    remove_abandoned(target.parent)
    with replacing(target) as copy, source.open("rb") as original:
        shutil.copyfileobj(original, copy)
        copy.flush()
        if not filecmp.cmp(source, copy.name, shallow=False):
            raise OSError(errno.EIO, f"the copy of {source} differs from it", str(target))
        if os.path.lexists(target):
            raise _taken(source, target)
    with suppress(OSError):  # Some disks keep no modes.
        shutil.copystat(source, target)
    flush_to_disk(target.parent)


def _taken(source: Path, target: Path) -> OSError:
    return FileExistsError(errno.EEXIST, f"another file is there, so {source} stays", str(target))
