"""The one reader of tables of numbers, for boxes and vectors. docs/files.md states its rules."""

import itertools
import math
import re
import statistics
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from slempose.errors import FormatError
from slempose.io.atomic import PathLike
from slempose.io.text import Line, read_lines

_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "none", "null"})
# Wider than what is read: a cell such as "50%", "?", "#REF!" or "[1, 2]" is a bad number, and not a name.
_NUMERIC = re.compile(
    r"[-+\N{MINUS SIGN}($€£ ]*[.,]?\d[\d.,'\s]*(e[-+]?\d+)?[-%)]?|\[\s*-?\d[\d.e+-]*[,\s]+-?\d.*"
    r"|[-+]?inf|true|false|[-?\N{EN DASH}]{1,2}|#[a-z/0]+[!?]",
    re.IGNORECASE,
)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_FIRST_HEADINGS = ("id", "name", "file", "filename", "path", "image")


@dataclass(frozen=True)
class Table:
    titles: list[Line]
    header: Line | None
    rows: list[Line]
    """Every line below the header but blank ones and comments."""

    @cached_property
    def width(self) -> int:
        return max(
            _filled(line.cells()) for line in ([_uncommented(self.header)] if self.header else self.rows)
        )

    @property
    def headings(self) -> list[str] | None:
        return None if self.header is None else self.cells(_uncommented(self.header))

    def cells(self, row: Line) -> list[str]:
        if not _filled(cells := row.cells()) <= self.width <= len(cells):
            raise row.error(f"{_filled(cells)} columns, but the table has {self.width}")
        return cells[: self.width]

    def numbers(self, columns: Sequence[int], *, allow_missing: bool = False) -> NDArray[np.float64]:
        values = np.empty((len(self.rows), len(columns)))
        for row, out in zip(self.rows, values, strict=True):
            cells = self.cells(row)
            out[:] = [self._number(cells[column], row, column, allow_missing) for column in columns]
        return values

    def _number(self, cell: str, row: Line, column: int, allow_missing: bool) -> float:
        problem = "is not a finite number"
        if cell.startswith("["):
            problem = "is a list in one cell: give each number a column, or save a Parquet or .npy file"
        elif "," in cell and not self._has_decimal_commas and _NUMERIC.fullmatch(cell):
            problem = "has a comma that may mark decimals or thousands: write decimals with a point, only"
        elif allow_missing and cell.lower() in _MISSING:
            return math.nan
        elif "_" not in cell:  # Python would take the name 2007_000032 for a number.
            with suppress(ValueError):
                if math.isfinite(value := float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))):
                    return value
        raise row.error(f"{cell[:40]!r} {problem}" if cell else "the cell is empty", column)

    @cached_property
    def _has_decimal_commas(self) -> bool:
        def values_with(mark: str) -> Iterator[str]:
            return (cell for row in self.rows for cell in row.cells() if mark in cell and is_value(cell))

        return not all(map(_MAYBE_THOUSANDS.fullmatch, values_with(","))) and not any(values_with("."))


def read_table(path: PathLike) -> Table:
    lines = read_lines(path)
    last = itertools.islice((line for line in reversed(lines) if _is_row(line, 0)), 5)
    if not (widths := [_filled(line.cells()) for line in last]):
        raise FormatError(f"{path} holds no rows of numbers")
    width = statistics.median_high(widths)
    first = next((i for i, line in enumerate(lines) if _is_row(line, width)), len(lines) - 1)
    if (at := _find_header(lines[: first + 2], first, width)) is None:
        titles, header = [*itertools.takewhile(lambda line: _is_title(line, width), lines[:first])], None
    else:
        titles, header = lines[:at], lines[at]
    rows = [line for line in lines[len(titles) + bool(header) :] if not _is_comment(line, width)]
    if all(row.is_empty for row in rows):
        raise FormatError(f"{path} holds no rows of numbers")
    return Table(titles, header, rows)


def is_value(cell: str) -> bool:
    """A number, perhaps a bad or a missing one, as opposed to a name or an empty cell."""
    return cell != "" and (cell.lower() in _MISSING or _NUMERIC.fullmatch(cell) is not None)


def _filled(cells: list[str]) -> int:
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1]), 0)


def _uncommented(line: Line) -> Line:
    """NumPy writes its header as a comment."""
    return replace(line, text=re.sub(r"^# *(?=.)", "", line.text))


def _is_row(line: Line, width: int) -> bool:
    values = sum(map(is_value, cells := line.cells()))
    if not values or (line.separator == " " and len(cells) - values > min(2, values)):  # a sentence
        return False
    if line.text.startswith("# "):
        return len(cells) == width or (len(cells) > width and line.separator != " ")
    return max(_filled(cells), 2 * values) >= width


def _is_comment(line: Line, width: int) -> bool:
    """Unless it is a row whose id starts with "#", even one that lacks its values."""
    if not line.text.startswith("#") or _is_row(line, width):
        return False
    _, *others = line.cells()
    if line.separator == " " or not others:
        return True
    return any(others) and (line.text.startswith("# ") or not any(map(is_value, others)))


def _is_title(line: Line, width: int) -> bool:
    """Without a header, a line as wide as the table, or with a value, is a row that lacks values."""
    cells = line.cells()
    if line.separator == " " or line.text.startswith("#"):
        return not is_value(cells[0])
    return len(cells) < width and not any(map(is_value, cells))


def _find_header(lines: list[Line], first_row: int, width: int) -> int | None:
    def is_naming(line: Line) -> bool:
        count = _filled(names := _uncommented(line).cells())
        may_be_sentence = line.separator == " " or line.text.startswith("#")
        # One that is a name short, as R writes it, is reported and not taken for a title.
        fits = count == width if may_be_sentence else count >= max(width - 1, 2)
        return fits and not any(map(is_value, names))

    naming = [i for i in range(first_row) if is_naming(lines[i])]
    at = next((i for i in naming if not lines[i].text.startswith("#")), naming[-1] if naming else None)
    if at is None or len(set(names := lines[at].cells())) < len(names):  # pandas' upper level repeats names.
        return first_row if _has_numbers_for_names(*lines[first_row:]) else at
    return at


def _has_numbers_for_names(line: Line, below: Line | None = None) -> bool:
    """Data frames head their columns 0, 1, 2 and so on, which would pass for a row."""
    numbers = [*filter(is_value, cells := line.cells())]
    if below is None or not all(map(str.isdecimal, numbers)):
        return False
    start = next((n for n in (0, 1) if numbers == [str(n + i) for i in range(len(numbers))]), None)
    if cells[0].lower() in _FIRST_HEADINGS or (start == 0 and not cells[0]):
        return True
    has_fractions = any(is_value(cell) and re.search("[.,]", cell) for cell in below.cells())
    is_usual = start == 0 or len(numbers) < _filled(cells)
    return start is not None and len(numbers) >= (3 if has_fractions and is_usual else 8)
