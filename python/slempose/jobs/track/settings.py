"""What a run of `track_videos` is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from slempose.pose.angles import AngleJoints
from slempose.pose.model import PoseModel
from slempose.pose.tracking.clip import TrackOptions

VideoSource = Path | str | int
"""A file or a folder, a URL, or a camera's number."""


@dataclass(frozen=True, kw_only=True)
class Outputs:
    """`poses` and `drawing` may be folders, which get a file for each clip."""

    poses: Path | None = None
    file_format: str | None = None
    drawing: Path | None = None
    codec: str | None = None
    angles: Path | None = None
    plot: Path | None = None


@dataclass(frozen=True, kw_only=True)
class TrackSettings:
    model: PoseModel | None = None
    stored: Path | None = None
    """A file of earlier results, in place of the model."""
    options: TrackOptions = field(default_factory=TrackOptions)
    fps: float | None = None
    box_file: Path | None = None
    live: bool = False
    kept_ids: Sequence[int] = ()
    """By default, all."""
    swap_sides: bool = False
    angles: AngleJoints | None = None
    """Those to measure and draw. If it is empty, a person's usual ones."""
