"""Finding the picture that a label names, after both were exported, zipped and moved."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from slempose.errors import FormatError
from slempose.io.kinds import IMAGE_SUFFIXES

_NAMES_TRIED = 20
_URL_START = re.compile(r"^.*\?d=|^\w{2,}://[^/]*")  # The former is Label Studio's local storage.
_LABEL_STUDIO_FOLDER = re.compile(r"(^|/)(images|upload)/(project[-_]?)?\d+/[^/]+$")
_ROBOFLOW_COPY = re.compile(r"(_(jpe?g|png|bmp|webp))?\.rf\.\w+$")


def name_key(name: str) -> str:
    """What the spellings of one name share, whatever their case, Unicode form, escapes or picture ending."""
    plain = unicodedata.normalize("NFC", unquote(name)).casefold()
    stem, dot, ending = plain.rpartition(".")
    return stem if dot + ending in IMAGE_SUFFIXES else plain


def before_roboflow(key: str) -> str:
    """The key of the picture of which Roboflow made this copy; any other key stays."""
    return _ROBOFLOW_COPY.sub("", key)


class Resolver:
    """Looks for pictures in these folders, the likeliest first."""

    def __init__(self, *folders: Path) -> None:
        self._folders = folders
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def find(self, name: str) -> Path:
        return self.find_all([name])[name]

    def find_all(self, names: Sequence[str], *, all_moved: bool = False) -> dict[str, Path]:
        """All are taken from one folder, so that a missing picture is not replaced by a namesake.

        A missing picture keeps its own name, and fails only when it is opened. A path that leads
        out of the folders may have lost its first parts; with `all_moved`, any path may.
        """
        folders = [folder for folder in self._folders if folder.is_dir()] or [self._folders[0]]
        spellings = [*_spellings(names, all_moved)]
        with_pictures = (
            (folder, paths)
            for paths in spellings
            for folder in folders
            for path in [*paths.values()][:: 1 + len(paths) // _NAMES_TRIED]
            if self.locate(folder / path)
        )
        folder, paths = next(with_pictures, (folders[0], spellings[0]))
        return {name: self.locate(folder / path) or folder / path for name, path in paths.items()}

    def locate(self, path: Path) -> Path | None:
        """The file at this path, or at another spelling of it."""
        if path.is_file():
            return path
        found = [each for each in self._spelt_like(path) if each.is_file()]
        same_ending = [each for each in found if each.suffix.lower() == path.suffix.lower()]
        if len(found := same_ending or found) > 1:
            raise FormatError(f"the labels of {path} fit both {found[0].name} and {found[1].name}")
        return found[0] if found else None

    def _spelt_like(self, path: Path) -> list[Path]:
        parents = [path.parent] if path.parent.is_dir() else self._spelt_like(path.parent)
        if len(parents) != 1 or not parents[0].is_dir():
            return []
        if parents[0] not in self._listings:
            listing = self._listings[parents[0]] = defaultdict(list)
            for each in sorted(parents[0].iterdir()):
                listing[name_key(each.name)].append(each)
        return self._listings[parents[0]].get(name_key(path.name), [])


def _spellings(names: Sequence[str], all_moved: bool) -> Iterator[dict[str, str]]:
    """As given. Then paths of another machine lose their first folders, while that leaves all distinct."""
    given = {name: _URL_START.sub("/", name.replace("\\", "/")) for name in names}
    given = {name: re.sub("%2[fF]", "/", re.sub("^/+", "/", path)) for name, path in given.items()}
    yield given
    foreign = {
        name: PureWindowsPath(path).parts for name, path in given.items() if all_moved or _is_foreign(path)
    }
    for kept in range(max(map(len, foreign.values()), default=0) - 1, 0, -1):
        shortened = given | {
            name: "/".join(parts[max(len(parts) - kept, len(parts) > 1) :]) for name, parts in foreign.items()
        }
        if len(set(shortened.values())) == len(set(given.values())):
            yield shortened


def _is_foreign(path: str) -> bool:
    split = PureWindowsPath(path)
    return bool(split.anchor or ".." in split.parts or _LABEL_STUDIO_FOLDER.search(path))
