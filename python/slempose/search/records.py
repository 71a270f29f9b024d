"""What an index reports, and what it records about entries and their files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from slempose.search.catalogue import Id

Box = tuple[float, float, float, float]


@dataclass(frozen=True, kw_only=True, slots=True)
class Hit:
    """One entry that a search found."""

    id: Id
    score: float
    """A cosine, so at most 1; higher is more alike."""
    path: Path | None = None
    """The picture or video, for entries that came from one."""
    frame: int | None = None
    """A video's frame or a TIFF's page, from 0."""
    time: float | None = None
    box: Box | None = None
    """The subject's x1, y1, x2, y2, in an index of poses."""

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return {
            "id": self.id,
            "score": round(self.score, 6),
            "path": self.path and str(self.path),
            "frame": self.frame,
            "time": self.time,
            "box": self.box and [round(value, 2) for value in self.box],
        }


@dataclass(kw_only=True)
class Changes:
    """What one `add` did, counted in pictures and videos, or else in vectors."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    missing: int = 0
    """Gone from the folder or the vector file, and still in the index."""
    pruned: int = 0
    skipped: dict[Path, str] = field(default_factory=dict)
    """Files that could not be read, each with the reason."""


def box_from_sql(corners: list[Any]) -> Any:
    return None if None in corners else tuple(corners)


class Entry(NamedTuple):
    id: Id
    source: Id | None = None
    frame: int | None = None
    time: float | None = None
    box: Box | None = None


class Source(NamedTuple):
    """Something that gave any number of entries, which are replaced together."""

    id: Id
    root: int | None = None
    file: str | None = None
    size: int | None = None
    modified: int | None = None
    digest: bytes | None = None
    step: int = 1

    def entry_id(self, suffix: str) -> Id:
        return f"{self.id}{suffix}" if suffix else self.id
