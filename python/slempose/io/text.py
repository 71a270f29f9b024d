"""The one place where text files are decoded and split into numbered rows, and where text is encoded."""

import csv
import io
import json
import math
import re
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from slempose.errors import FormatError
from slempose.io.atomic import PathLike
from slempose.io.outputs import protect

_NUMBER_LIKE = re.compile(r"[\d\s.,;+-]+")
_FORMULA = re.compile(r"'*(\s*[-=+@]|[\t\r])")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|[A-Z/0]+!)")


@dataclass(frozen=True)
class Line:
    """A line that is not blank. Its text takes a tenth of the memory that its cells would."""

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

    @property
    def is_empty(self) -> bool:
        return not self.text.strip(f'{self.separator} "')

    def error(self, problem: str, column: int | None = None) -> FormatError:
        place = f"line {self.number}" if column is None else f"line {self.number}, column {column + 1}"
        return FormatError(f"{self.path}, {place}: {problem}")


@dataclass(frozen=True)
class Row(Line):
    """A line of a label file, whose format says what each field means."""

    fields: list[str]

    @property
    def is_title(self) -> bool:
        """True if it starts with a word and most of its fields are words, as in a heading or column names."""
        words = [_number(field) is None for field in self.fields]
        return bool(words) and words[0] and 2 * sum(words) > len(words)

    def padded(self, width: int) -> "Row":
        """With "nan" for each empty cell, of which those at the line's end were dropped."""
        cells = [field or "nan" for field in self.fields]
        return replace(self, fields=cells + ["nan"] * (width - len(cells)))

    def numbers(self, count: int | None = None, *, start: int = 0, allow_nan: bool = False) -> list[float]:
        """The fields from `start` on; there must be `count` of them, if that is given."""
        values = []
        for field in self.fields[start:]:
            value = _number(field)
            if value is None:
                advice = "; write decimals with a point, and separate all values alike"
                hint = advice if _NUMBER_LIKE.fullmatch(field) else ""
                raise self.error(f"{field[:40]!r} is not a number{hint}")
            if math.isinf(value) or (math.isnan(value) and not allow_nan):
                raise self.error(f"{field!r} is not a finite number")
            values.append(value)
        if count is not None and len(values) != count:
            raise self.error(f"expected {count} numbers, found {len(values)}")
        return values


def read_text(path: PathLike) -> str:
    """UTF-8, with or without a byte-order mark; every kind of line end becomes a line feed."""
    protect([path])
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FormatError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from error


def read_lines(path: PathLike) -> list[Line]:
    """Those of a table. Its separator is judged at the file's end, where no title can mislead."""
    texts = [text.strip(" ") for text in read_text(path).split("\n")]
    filled = [text for text in texts if text.strip("\t;|, ")]
    separator = _separator(([text for text in filled if not text.startswith("#")] or filled)[-3:] or [""])
    return [Line(path, number, text, separator) for number, text in enumerate(texts, start=1) if text]


def read_rows(path: PathLike) -> Iterator[Row]:
    """The lines of a label file, which may differ in length and in their separators.

    Blank lines, `#` comments and empty fields at a line's end are left out. So is a line of
    nothing but separators.
    """
    for number, text in enumerate(map(str.strip, read_text(path).split("\n")), start=1):
        if not text or (text.startswith("#") and not _SPREADSHEET_ERROR.match(text)):
            continue
        fields = Line(path, number, text, separator := _separator([text])).cells()
        while fields and not fields[-1]:
            fields.pop()
        if fields:
            yield Row(path, number, text, separator, fields)


def read_json(path: PathLike) -> Any:
    text = read_text(path)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise FormatError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from error
    except RecursionError as error:
        raise FormatError(f"{path} is nested too deeply") from error
    except ValueError as error:
        raise FormatError(f"{path} holds a number with too many digits") from error


def json_bytes(value: object) -> bytes:
    return _encoded(json.dumps(value, ensure_ascii=False, allow_nan=False))


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    """None is an empty cell. Pass names that users chose through `spreadsheet_text` first."""
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return _encoded(text.getvalue())


def looks_like_formula(text: str) -> bool:
    return _FORMULA.match(text) is not None


def spreadsheet_text(text: str) -> str:
    """With an apostrophe in front, if a spreadsheet would otherwise run it."""
    return f"'{text}" if looks_like_formula(text) else text


def from_spreadsheet_text(cell: str) -> str:
    return cell.removeprefix("'") if looks_like_formula(cell) else cell


def _encoded(text: str) -> bytes:
    # A file name in another encoding becomes escapes, which JSON reads back as the same name.
    return text.encode("utf-8", "backslashreplace")


def _separator(lines: list[str]) -> str:
    """Commas come last, as they may be decimal marks.

    A mark that is far rarer than another is part of a name, as the bars in "sp|P69905|HBA,0.1,0.2,..." are.
    """
    unquoted = [re.sub(r'"[^"\t]*"', "", line) for line in lines]
    counts = {mark: statistics.median_high(line.count(mark) for line in unquoted) for mark in "\t;|,"}
    least = max(counts.values()) / 2
    return next((mark for mark, count in counts.items() if count and (count >= least or mark == "\t")), " ")


def _number(field: str) -> float | None:
    try:
        return float(field)
    except ValueError:
        return None
