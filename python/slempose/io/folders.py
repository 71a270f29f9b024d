"""Going through a collection's folders."""

import os
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from slempose.io.atomic import PathLike
from slempose.io.kinds import IMAGE_SUFFIXES, RAW_SUFFIXES, VIDEO_SUFFIXES

# What storage boxes (Synology, QNAP) and desktops keep among their users' files. Others start with a dot.
_SYSTEM_FOLDERS = {
    *("@eadir", "#recycle", "#snapshot", "@__thumb", "@recycle", "@recently-snapshot", "@transcode"),
    *("$recycle.bin", "recycler", "system volume information", "lost+found", "__macosx"),
    *("@synoresource", "@sharebin", "@tmp", "trashbox", "recycled", "network trash folder"),
}
_KINDS = {"pictures": IMAGE_SUFFIXES, "raw files": RAW_SUFFIXES, "videos": VIDEO_SUFFIXES}


def walk_files(
    folder: PathLike,
    suffixes: Container[str],
    on_error: Callable[[OSError], None],
    *,
    exclude: Callable[[Path], bool] = lambda _: False,
    passed_over: Callable[[Path, str], None] = lambda *_: None,
) -> Iterator[Path]:
    """The files below a folder that have one of the suffixes, holding one folder's names at a time.

    Linked folders are followed last, so a folder that is reached twice is read once, under its own name.

    Args:
        on_error: is told of each folder that cannot be listed.
        exclude: says which files and folders to leave out; see `matching`.
        passed_over: is told of each file or folder that is left out, with its kind: "hidden", "excluded",
            "thumbnail and bin folders", "repeated folders", "broken links", "pictures", "raw files",
            "videos" or "other files".
    """
    # A link to a folder above would bring in everything beside the collection.
    seen = set(Path(folder).resolve().parents)
    tops = deque([Path(folder)])

    def is_wanted(path: Path, is_folder: bool) -> bool:
        kind = _reason_to_pass(path, is_folder, suffixes, exclude)
        if kind:
            passed_over(path, kind)
        return not kind

    while tops:
        for name, folders, files in os.walk(tops.popleft(), onerror=on_error):
            parent = Path(name)
            if (real := parent.resolve()) in seen:
                passed_over(parent, "repeated folders")
                folders.clear()
                continue
            seen.add(real)
            folders[:] = (each for each in sorted(folders) if is_wanted(parent / each, True))
            tops.extend(parent / each for each in folders if (parent / each).is_symlink())
            yield from (parent / each for each in sorted(files) if is_wanted(parent / each, False))


def matching(patterns: Iterable[str], root: PathLike) -> Callable[[Path], bool]:
    """Whether a path below `root`, or a folder on the way to it, fits one of the shell patterns.

    A pattern without a slash, such as `*.gif` or `drafts`, is compared with names at any depth. One
    with a slash, such as `2019/raw*`, is compared with the path from `root`. Letter case is ignored.
    """
    given = [pattern.casefold().rstrip("/") for pattern in patterns]
    names = [pattern for pattern in given if "/" not in pattern]
    paths = [pattern.removeprefix("./").lstrip("/") for pattern in given if "/" in pattern]
    names += [pattern.removeprefix("**/") for pattern in paths if pattern.startswith("**/")]

    def fits(path: Path) -> bool:
        if not given or not path.is_relative_to(root):
            return False
        parts = [part.casefold() for part in path.relative_to(root).parts]
        ways = ["/".join(parts[: depth + 1]) for depth in range(len(parts))]
        return any(fnmatchcase(part, name) for part in parts for name in names) or any(
            fnmatchcase(way, pattern) for way in ways for pattern in paths
        )

    return fits


def _reason_to_pass(
    path: Path, is_folder: bool, suffixes: Container[str], exclude: Callable[[Path], bool]
) -> str | None:
    if path.name.startswith("."):
        return "hidden"
    if is_folder and path.name.casefold() in _SYSTEM_FOLDERS:
        return "thumbnail and bin folders"
    if exclude(path):
        return "excluded"
    if is_folder or (suffix := path.suffix.lower()) in suffixes:
        return None
    if path.is_symlink() and not os.path.exists(path):  # noqa: PTH110  (it never raises)
        return "broken links"
    return next((kind for kind, known in _KINDS.items() if suffix in known), "other files")
