"""What an experiment is given, and the table that it returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from slempose.evaluation.pose.intervals import Measured

Figure = Measured | float | None
"""With its 95% interval, without one, or missing."""


@dataclass(frozen=True, kw_only=True)
class ReproduceSettings:
    data: Path
    """The folder that holds a folder for each data set."""
    every: int = 1
    """Use only every so many examples, for a quick look."""
    cache: Path | None = None
    """Where what is slow to compute may be kept for the next run."""
    train: bool = True
    """False leaves out the rows whose model must first be trained."""


@dataclass(frozen=True)
class PaperRow:
    name: str
    ours: Sequence[Figure]
    """One for each column."""
    published: Sequence[float | None] = ()
    """One for each column, or none at all."""


@dataclass(frozen=True, kw_only=True)
class PaperTable:
    title: str
    source: str
    """Where the published figures are from."""
    columns: Sequence[str]
    rows: Sequence[PaperRow]
    differences: Sequence[str]
    """Sentences on how our data, features or protocol differ from the paper's."""
    x: Sequence[float] = ()
    """A number for each row, to plot the figures as curves over `x_label`."""
    x_label: str = ""

    def column(self, number: int) -> list[tuple[Measured, float]]:
        """Each row's figure and the published one, with NaN for whatever is missing."""
        return [
            (_measured(row.ours[number]), _measured(row.published[number] if row.published else None).value)
            for row in self.rows
        ]

    def as_text(self) -> tuple[list[str], list[list[str]]]:
        """A header and rows. A column is followed by its published figures, if it has any."""
        header, cells = [""], [[row.name for row in self.rows]]
        for number, name in enumerate(self.columns):
            ours, published = zip(*self.column(number), strict=True)
            header.append(name)
            cells.append([_text(value) + _text((high - low) / 2, " ±") for value, low, high in ours])
            if not all(map(math.isnan, published)):
                header.append("published")
                cells.append(list(map(_text, published)))
        return header, [list(row) for row in zip(*cells, strict=True)]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        rows: list[dict[str, Any]] = [{"name": row.name, "figures": {}} for row in self.rows]
        for number, name in enumerate(self.columns):
            for row, (ours, published) in zip(rows, self.column(number), strict=True):
                values = {**ours._asdict(), "published": published}
                row["figures"][name] = {
                    key: None if math.isnan(x) else round(x, 4) for key, x in values.items()
                }
        return {"title": self.title, "source": self.source, "rows": rows, "differences": [*self.differences]}


def _measured(figure: Figure) -> Measured:
    if isinstance(figure, Measured):
        return figure
    return Measured(math.nan if figure is None else float(figure), math.nan, math.nan)


def _text(value: float, prefix: str = "") -> str:
    if math.isnan(value):
        return ""
    return f"{prefix}{value:.2g}" if 0 < abs(value) < 1 and not prefix else f"{prefix}{value:.1f}"
