"""What a run says of each clip when it ends: counts, the range of each angle, and doubtful identities."""

import math
from array import array
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.evaluation.figures import figure_file, literal
from slempose.pose.poses import Poses
from slempose.pose.tracking.exchanges import ExchangeFinder

_LISTED_EXCHANGES, _PLOTTED_TRACKS = 100, 10


@dataclass
class _Range:
    least: float = math.nan
    greatest: float = math.nan
    frames: int = 0
    blank_frames: int = 0

    def add(self, degrees: float) -> None:
        self.least, self.greatest = (
            float(np.fmin(self.least, degrees)),
            float(np.fmax(self.greatest, degrees)),
        )
        self.frames += 1
        self.blank_frames += math.isnan(degrees)

    def to_dict(self) -> dict[str, Any]:
        values = {"least": self.least, "greatest": self.greatest, "range": self.greatest - self.least}
        rounded = {key: None if math.isnan(value) else round(value, 1) for key, value in values.items()}
        return rounded | {"frames": self.frames, "blank_frames": self.blank_frames}


@dataclass
class Summary:
    source: str
    frames: int = 0
    empty_frames: int = 0
    dropped_frames: int | None = None
    """Of a camera or a stream."""
    _tracks: set[int] = field(default_factory=set)
    _ranges: dict[tuple[int, str], _Range] = field(default_factory=dict)
    _exchanges: ExchangeFinder = field(default_factory=lambda: ExchangeFinder(_LISTED_EXCHANGES))

    def add(self, poses: Poses, angles: Mapping[str, NDArray[np.float64]]) -> None:
        self.frames += 1
        self.empty_frames += len(poses) == 0
        self._tracks.update(poses.ids())
        self._exchanges.add(poses)
        for row, track_id in enumerate(poses.ids()):
            for name, degrees in angles.items():
                self._ranges.setdefault((track_id, name), _Range()).add(degrees[row])

    def to_dict(self) -> dict[str, Any]:
        counts = {"frames": self.frames, "empty_frames": self.empty_frames, "tracks": len(self._tracks)}
        if self.dropped_frames is not None:
            counts["dropped_frames"] = self.dropped_frames
        lists = {
            "angles": [
                {"track_id": i, "angle": name, **each.to_dict()} for (i, name), each in self._ranges.items()
            ],
            "exchanges": list(map(asdict, self._exchanges.likeliest())),
        }
        return {"source": self.source, **counts, **{key: rows for key, rows in lists.items() if rows}}


class AnglePlot:
    """A panel for each angle, with a line over time for each of the longest tracks."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._rows: dict[int, array[float]] = {}
        self._shown: set[int] = set()
        self._times: list[float] = []
        """The first and the last."""

    def add(self, poses: Poses, angles: Mapping[str, NDArray[np.float64]]) -> None:
        self._names, self._times = list(angles), [*self._times[:1], poses.time or 0]
        for gone in self._shown - set(poses.ids()):  # A line breaks where its subject is hidden.
            self._rows[gone].extend([math.nan] * (1 + len(angles)))
        self._shown = set(poses.ids())
        for track_id, *degrees in zip(poses.ids(), *angles.values(), strict=True):
            self._rows.setdefault(track_id, array("d")).extend([poses.time or 0, *degrees])

    def save(self, path: Path) -> None:
        longest = sorted(sorted(self._rows, key=lambda key: -len(self._rows[key]))[:_PLOTTED_TRACKS])
        columns = min(2, len(self._names))
        with figure_file(path, math.ceil(len(self._names) / columns), columns, (6, 2.4)) as grid:
            for column, (name, axes) in enumerate(zip(self._names, grid.flat, strict=False), start=1):
                for track_id in longest:
                    rows = np.reshape(self._rows[track_id], (-1, 1 + len(self._names)))
                    axes.plot(rows[:, 0], rows[:, column], ".-", markersize=2, label=f"track {track_id}")
                axes.set(title=literal(name), xlabel="seconds", ylabel="degrees", ylim=(0, 185))
                axes.set_yticks(range(0, 181, 45))
                axes.set_xlim(self._times[0], max(self._times[-1], self._times[0] + 0.001))
                axes.grid(alpha=0.3)
            for unused in grid.flat[len(self._names) :]:
                unused.set_axis_off()
            if len(longest) > 1:
                grid.flat[0].legend(fontsize="small")
