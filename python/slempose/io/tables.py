"""The one reader of tables of numbers, for boxes and vectors. docs/files.md states its rules."""

import csv
import itertools
import math
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from slempose.errors import FormatError
from slempose.io.atomic import PathLike
from slempose.io.text import read_text

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "none", "null"})
# Wider than what is read: a column of "50%" or "1 250" holds bad numbers, and not names.
_NUMERIC = re.compile(r"[-+\N{MINUS SIGN}($€£ ]*[.,]?\d[\d.,'\s]*(e[-+]?\d+)?[-%)]?|[-+]?inf", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_LIST = re.compile(r"\[\s*-?\d[\d.e+-]*[,\s]+-?\d")
_SAMPLE_LINES = 5
_FIRST_HEADINGS = frozenset({"id", "name", "file", "filename", "path", "image"})


@dataclass(frozen=True)
class Line:
    """It keeps only its text, which takes a tenth of the memory that its cells would."""

    path: PathLike
    number: int
    text: str
    separator: str

    def cells(self) -> list[str]:
        """Split by itself, so that a stray quote cannot swallow the lines below."""
        try:
            (cells,) = csv.reader([self.text], delimiter=self.separator, skipinitialspace=True, strict=True)
        except csv.Error as error:
            raise self.error(f"a quote is out of place, or a cell too long ({error})") from error
        return [cell.strip() for cell in cells]

    def uncommented(self) -> "Line":
        return replace(self, text=self.text.removeprefix("#").lstrip(" "))

    @property
    def is_empty(self) -> bool:
        return not self.text.strip(f'{self.separator} "')

    def error(self, problem: str, column: int | None = None) -> FormatError:
        place = f"line {self.number}" if column is None else f"line {self.number}, column {column + 1}"
        return FormatError(f"{self.path}, {place}: {problem}")


@dataclass(frozen=True)
class Table:
    titles: list[Line]
    header: Line | None
    rows: list[Line]
    """Every line below the header but blank ones and comments."""

    @cached_property
    def width(self) -> int:
        return max(
            _filled(line.cells()) for line in ([self.header.uncommented()] if self.header else self.rows)
        )

    @property
    def headings(self) -> list[str] | None:
        return None if self.header is None else self.cells(self.header.uncommented())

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
        if "," in cell and is_numeric(cell) and not self._has_decimal_commas:
            problem = "has a comma that may mark decimals or thousands: write decimals with a point, only"
        elif "_" not in cell:  # Python would take the name 2007_000032 for a number.
            try:
                if math.isfinite(value := float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))):
                    return value
            except ValueError:
                pass
        if allow_missing and cell.lower() in MISSING:
            return math.nan
        raise row.error(f"{cell[:40]!r} {problem}" if cell else "the cell is empty", column)

    @cached_property
    def _has_decimal_commas(self) -> bool:
        def numeric_with(mark: str) -> Iterator[str]:
            return (cell for row in self.rows for cell in row.cells() if mark in cell and is_numeric(cell))

        return not all(map(_MAYBE_THOUSANDS.fullmatch, numeric_with(","))) and not any(numeric_with("."))


def read_table(path: PathLike) -> Table:
    texts = [text.strip(" ") for text in read_text(path).split("\n")]
    separator = _separator([text for text in texts if text.strip("\t;|, ") and not text.startswith("#")])
    lines = [Line(path, number, text, separator) for number, text in enumerate(texts, start=1) if text]
    if listed := next((line for line in lines[:_SAMPLE_LINES] if any(map(_LIST.match, line.cells()))), None):
        raise listed.error("a list in one cell; give each number a column, or save a Parquet or .npy file")
    last = itertools.islice((line for line in reversed(lines) if _is_row(line, 0)), _SAMPLE_LINES)
    if not (widths := [_filled(line.cells()) for line in last]):
        raise FormatError(f"{path} holds no rows of numbers")
    width = statistics.median_high(widths)
    first = next(i for i, line in enumerate(lines) if _is_row(line, width))
    at = _find_header(lines[: first + 2], first, width)
    titles = (
        lines[:at]
        if at is not None
        else [*itertools.takewhile(lambda line: _is_title(line, width), lines[:first])]
    )
    below = lines[len(titles) + (at is not None) :]
    rows = [line for line in below if not line.text.startswith("#") or _is_row(line, width)]
    if all(row.is_empty for row in rows):
        raise FormatError(f"{path} holds no rows of numbers")
    return Table(titles, None if at is None else lines[at], rows)


def is_numeric(cell: str) -> bool:
    return _NUMERIC.fullmatch(cell) is not None


def _separator(lines: list[str]) -> str:
    """Judged at the file's end, where no title can mislead. Commas come last: they may be decimal marks.

    A mark that is far rarer than another is part of a name, as the bars in "sp|P69905|HBA,0.1,0.2,..." are.
    """
    tail = [re.sub(r'"[^"\t]*"', "", line) for line in lines[-3:]] or [""]
    counts = {mark: statistics.median_high(line.count(mark) for line in tail) for mark in "\t;|,"}
    least = max(counts.values()) / 2
    return next((mark for mark, count in counts.items() if count and (count >= least or mark == "\t")), " ")


def _filled(cells: list[str]) -> int:
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1]), 0)


def _is_row(line: Line, width: int) -> bool:
    """Whether it holds values, perhaps bad ones, and so is no title, header or comment."""
    cells = line.cells()
    values = sum(is_numeric(cell) or (cell != "" and cell.lower() in MISSING) for cell in cells)
    if not values or (line.separator == " " and len(cells) - values > max(2, values)):  # a sentence
        return False
    return len(cells) >= width if line.text.startswith("# ") else max(_filled(cells), 2 * values) >= width


def _is_title(line: Line, width: int) -> bool:
    """Without a header, a line as wide as the table, or with a number, is a row that lacks values."""
    cells = line.cells()
    if line.separator == " " or line.text.startswith("#"):
        return not is_numeric(cells[0])
    return len(cells) < width and not any(map(is_numeric, cells))


def _find_header(lines: list[Line], first_row: int, width: int) -> int | None:
    def is_naming(line: Line) -> bool:
        names = line.uncommented().cells()
        if line.separator == " " or line.text.startswith("#"):  # These may well be sentences.
            fits = _filled(names) == width
        else:  # One that is a name short, as R writes it, is reported and not taken for a title.
            fits = _filled(names) >= max(width - 1, 2)
        return fits and not any(map(is_numeric, names))

    naming = [i for i in range(first_row) if is_naming(lines[i])]
    # NumPy writes its header as a comment.
    at = next((i for i in naming if not lines[i].text.startswith("#")), naming[-1] if naming else None)
    if at is None or len(set(names := lines[at].cells())) < len(names):  # pandas' upper level repeats names.
        return first_row if _has_numbers_for_names(*lines[first_row:]) else at
    return at


def _has_numbers_for_names(line: Line, below: Line | None = None) -> bool:
    """Data frames head their columns 0, 1, 2 and so on, which would pass for a row."""
    if (cells := line.cells())[0].lower() in _FIRST_HEADINGS:
        return True
    numbers = [cell for cell in cells if is_numeric(cell)]
    start = next((n for n in (0, 1) if numbers == [str(n + i) for i in range(len(numbers))]), None)
    if start is None or below is None or not numbers:
        return False
    has_fractions = any(is_numeric(cell) and re.search("[.,]", cell) for cell in below.cells())
    is_usual = start == 0 or len(numbers) < _filled(cells)
    if (
        len(numbers) >= 8
        or (len(numbers) >= 3 and has_fractions and is_usual)
        or (start == 0 and not cells[0])
    ):
        return True
    if start == 0 and len(numbers) > 1:
        raise line.error("it may be a header or a row: delete it, or put a line of names above it")
    return False
