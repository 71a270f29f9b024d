"""What an index reports."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from slempose.search.files import IndexedFile

Id = str | int
Box = tuple[float, float, float, float]


@dataclass(frozen=True, kw_only=True, slots=True)
class Hit:
    """One entry that a search found."""

    id: Id
    score: float
    """At most 1; higher is more alike. In an index without local features, a cosine."""
    path: Path | None = None
    """The picture or video, for entries that came from one."""
    frame: int | None = None
    """A video's frame or a TIFF's page, from 0."""
    time: float | None = None
    box: Box | None = None
    """The subject's x1, y1, x2, y2, in an index of poses."""
    match_box: Box | None = None
    """Where the query lies in the picture, if that was verified."""
    file: IndexedFile | None = field(default=None, compare=False, repr=False)
    """The size, date and pixels of `path`."""

    @property
    def verified(self) -> bool:
        """Whether the query's details were found in the picture. Otherwise it only looks alike."""
        return self.match_box is not None

    @property
    def stale(self) -> Literal["missing", "changed"] | None:
        """What has happened to the file since it was indexed, if anything. This looks at the disk."""
        state = "present" if self.file is None else self.file.state()
        return None if state == "present" else state

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return {
            "id": self.id,
            "score": round(self.score, 6),
            "path": self.path and str(self.path),
            "frame": self.frame,
            "time": self.time,
            "box": self.box and [round(value, 2) for value in self.box],
            "verified": self.verified,
            "match_box": self.match_box and [round(value, 2) for value in self.match_box],
            "date": self.file and self.file.date.isoformat(),
            "stale": self.stale,
        }


@dataclass(kw_only=True)
class Changes:
    """What one `add` did, counted in pictures and videos, or else in vectors."""

    added: int = 0
    updated: int = 0
    moved: int = 0
    """Recognised by their content under another name, which is now their id."""
    unchanged: int = 0
    missing: int = 0
    """Gone from the folder or the vector file, and still in the index."""
    pruned: int = 0
    excluded: int = 0
    """Forgotten, because they now fit a pattern to exclude or lie in a thumbnail or bin folder."""
    skipped: dict[Path, str] = field(default_factory=dict)
    """Files that could not be read, each with the reason."""
    passed_over: Counter[str] = field(default_factory=Counter, compare=False)
    """What else the folder holds, by kind, such as "raw files"."""

    def passed_over_in_words(self) -> str:
        return "passed over " + ", ".join(
            f"{kind}: {count}" for kind, count in self.passed_over.most_common()
        )


@dataclass(frozen=True, kw_only=True)
class Page:
    """Some of the entries that `Index.browse` selects."""

    entries: list[Hit]
    total: int
    """How many are selected, on all pages."""
    folders: dict[str, int]
    """The folders directly inside the selected one, as `within` takes them, with their selected entries."""
    months: dict[str, int]
    """The selected entries of each month, such as "2019-05", in order."""


@dataclass(frozen=True, kw_only=True)
class Info:
    """What an index holds, and how it was made."""

    entries: int
    files: int
    folders: list[Path]
    """Those that the files' ids start from."""
    excluded: list[str]
    descriptor: str | None
    slem: str | None
    """The kernel."""
    dimensions: int | None
    precision: str | None
    local_features: bool
    shortlist: bool
    size: int
    """In bytes on disk."""
