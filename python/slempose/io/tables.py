"""The one reader of tables of numbers, for boxes and vectors. docs/files.md states its rules."""

import csv
import math
import re
import statistics
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from slempose.errors import FormatError
from slempose.io.atomic import PathLike
from slempose.io.text import Row, read_text

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "none", "null"})
# Wider than what is read: a column of "50%" or "1 250" holds bad numbers, and not names.
_NUMERIC = re.compile(r"[-+\N{MINUS SIGN}($€£ ]*[.,]?\d[\d.,'\s]*(e[-+]?\d+)?[-%)]?|[-+]?inf", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_LIST = re.compile(r"\[\s*-?\d[\d.e+-]*[,\s]+-?\d")
_FIRST_HEADINGS = frozenset({"id", "name", "file", "filename", "path", "image"})


@dataclass(frozen=True)
class Table:
    titles: list[Row]
    header: Row | None
    rows: list[Row]
    """Every line below the header but blank ones and comments, all of one width."""

    def numbers(self, columns: list[int], *, allow_missing: bool = False) -> NDArray[np.float64]:
        values = np.empty((len(self.rows), len(columns)))
        for row, out in zip(self.rows, values, strict=True):
            out[:] = [self._number(row, column, allow_missing) for column in columns]
        return values

    def _number(self, row: Row, column: int, allow_missing: bool) -> float:
        cell, problem = row.fields[column], "is not a finite number"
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
        found = f"{cell[:40]!r} {problem}" if cell else "the cell is empty"
        raise FormatError(f"{row.path}, line {row.line}, column {column + 1}: {found}")

    @cached_property
    def _has_decimal_commas(self) -> bool:
        cells = [cell for row in self.rows for cell in row.fields if is_numeric(cell)]
        is_sure = any("," in cell and not _MAYBE_THOUSANDS.fullmatch(cell) for cell in cells)
        return is_sure and not any("." in cell for cell in cells)


def read_table(path: PathLike) -> Table:
    lines = [(number, text) for number, text in enumerate(read_text(path).split("\n"), 1) if text.strip(" ")]
    separator = _separator([text for _, text in lines if not text.startswith("#") and text.strip("\t;|, ")])
    rows = [_split(path, number, text, separator) for number, text in lines]
    if listed := next((row for row in rows[:5] if any(map(_LIST.match, row.fields))), None):
        raise listed.error("a list in one cell; give each number a column, or save a Parquet or .npy file")
    width = max(
        (_filled(row) for row in rows[len(rows) // 2 :] if _holds_numbers(row, 0, separator)), default=0
    )
    if not width:
        raise FormatError(f"{path} holds no rows of numbers")
    first = next(i for i, row in enumerate(rows) if _holds_numbers(row, width, separator))
    headers = [i for i in range(first) if _names_columns(rows[i], width - (separator != " "))]
    # NumPy writes its header as a comment.
    at = next((i for i in headers if not rows[i].text.startswith("#")), headers[-1] if headers else None)
    is_grouping = at is not None and len(set(rows[at].fields)) < len(rows[at].fields)  # pandas' upper level
    if (at is None or is_grouping) and _has_numbers_for_names(*rows[first : first + 2]):
        at = first
    header = None if at is None else _split(path, rows[at].line, rows[at].text.lstrip("# "), separator)
    start = (
        at + 1
        if at is not None
        else next(i for i, row in enumerate(rows) if i == first or not _is_title(row, width, separator))
    )
    body = [
        row for row in rows[start:] if not row.text.startswith("#") or _holds_numbers(row, width, separator)
    ]
    if not body:
        raise FormatError(f"{path} holds no rows of numbers")
    widest = header or max(body, key=_filled)
    width = _filled(widest)
    for row in body:
        if not _filled(row) <= width <= len(row.fields) and _filled(row):
            raise row.error(f"{_filled(row)} columns, but line {widest.line} has {width}")
        row.fields[:] = (row.fields + [""] * width)[:width]
    return Table(rows[:start], header, body)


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


def _split(path: PathLike, line: int, text: str, separator: str) -> Row:
    """Line by line, so that a stray quote cannot swallow the rows below it."""
    try:
        (cells,) = csv.reader([text.strip(" ")], delimiter=separator, skipinitialspace=True, strict=True)
    except csv.Error as error:
        raise FormatError(
            f"{path}, line {line}: a quote is out of place, or a cell too long ({error})"
        ) from error
    return Row(path, line, text, [cell.strip() for cell in cells])


def _filled(row: Row) -> int:
    return next((i for i in range(len(row.fields), 0, -1) if row.fields[i - 1]), 0)


def _holds_numbers(row: Row, width: int, separator: str) -> bool:
    """Whether it is a row of the table, perhaps a bad one, and not a title, a header or a comment."""
    numbers = sum(is_numeric(cell) or (cell != "" and cell.lower() in MISSING) for cell in row.fields)
    is_prose = separator == " " and len(row.fields) - numbers > max(2, numbers)
    is_wide = _filled(row) >= width or (2 * numbers >= width and not row.text.startswith("# "))
    return numbers > 0 and is_wide and not is_prose


def _is_title(row: Row, width: int, separator: str) -> bool:
    """Without a header, a line as wide as the table, or with a number, is a row that lacks values."""
    if separator == " " or row.text.startswith("#"):
        return not is_numeric(row.fields[0])
    return len(row.fields) < width and not any(map(is_numeric, row.fields))


def _names_columns(row: Row, least: int) -> bool:
    """The first name may be empty, as it is above a data frame's row numbers."""
    return _filled(row) >= max(least, 2) and not any(map(is_numeric, row.fields))


def _has_numbers_for_names(row: Row, below: Row | None = None) -> bool:
    """Data frames head their columns 0, 1, 2 and so on, which would pass for a row."""
    numbers = [cell for cell in row.fields if is_numeric(cell)]
    start = next((n for n in (0, 1) if numbers == [str(n + i) for i in range(len(numbers))]), None)
    if row.fields[0].lower() in _FIRST_HEADINGS or start is None or below is None:
        return row.fields[0].lower() in _FIRST_HEADINGS
    has_words = len(numbers) < _filled(row)
    has_fractions = any(is_numeric(cell) and re.search("[.,]", cell) for cell in below.fields)
    if len(numbers) >= 8 or (len(numbers) >= 3 and has_fractions and (start == 0 or has_words)):
        return True
    if start == 0 and len(numbers) > 1 and row.fields[0]:
        raise row.error("it may be a header or a row: delete it, or put a line of names above it")
    return start == 0 and not row.fields[0]
