"""Vectors as a text table: one row each, with an optional header, ids and groups."""

import csv
import itertools
import re
import statistics
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from slempose.errors import FormatError, SlemposeWarning
from slempose.io.text import read_text

_ID_HEADINGS = frozenset(
    {"", "id", "index", "key", "name", "file", "filename", "path", "image", "unnamed: 0"}
)
_GROUP_HEADINGS = frozenset({"group", "label", "class", "category", "target"})
_MISSING = frozenset({"", "na", "n/a", "#n/a", "none", "null"})
_LIST_OF_NUMBERS = re.compile(r"[\t;|,\"(]\[\s*(?:-?\d[\d.e+-]*[,\s]+){2}-?\d")
_SAMPLE_LINES = 20

Row = tuple[int, list[str]]


def read_vector_table(path: Path) -> tuple[NDArray[np.float64], list[str] | None, list[str] | None]:
    """The values, the ids and the groups. Without a header, text columns are the ids and then the groups."""
    lines = [f"{line}\n" for line in read_text(path).split("\n")]
    _refuse_lists(path, lines)
    delimiter = _find_delimiter(lines)
    rows = _rows(path, lines, delimiter)
    sample = list(itertools.islice(rows, _SAMPLE_LINES))
    width = len(sample[-1][1]) if sample else 0
    # What comes before the first number is a title or a header.
    start = next((i for i, (_, cells) in enumerate(sample) if _is_data(cells, width, delimiter)), None)
    if start is None:
        raise FormatError(f"{path} holds no rows of numbers")
    if start and _lacks_its_values(sample[:start], width):
        raise FormatError(f"{path}, line {sample[start - 1][0]}: the row has no values")
    is_headed = start and len(set(sample[start - 1][1])) == width
    may_be_header = not is_headed and start + 1 < len(sample)
    if may_be_header and _numbers_the_columns(sample[start][1], sample[start + 1][1], delimiter):
        start += 1
    first = sample[start][1]
    above = sample[start - 1][1] if start else []
    alike = [cells for _, cells in sample[start:] if len(cells) == len(first)]
    labels = _label_columns(above if len(above) == len(first) else None, alike, delimiter)
    id_column, group_column, _ = labels
    columns = [i for i in range(len(first)) if i not in labels]

    values, ids, groups = [], [], []
    for line, cells in itertools.chain(sample[start:], rows):
        if len(cells) != len(first):
            raise FormatError(
                f"{path}, line {line}: {len(cells)} columns, but earlier rows have {len(first)}"
            )
        try:
            values.append(np.array([_number(cells[i], delimiter) for i in columns]))
        except ValueError:
            column = next(i for i in columns if not _is_number(cells[i], delimiter))
            raise FormatError(
                f"{path}, line {line}, column {column + 1}: {cells[column]!r} is not a number"
            ) from None
        if not np.isfinite(values[-1]).all():
            raise FormatError(f"{path}, line {line}: the vector holds NaN or infinity")
        if id_column is not None:
            ids.append(cells[id_column])
        if group_column is not None:
            groups.append(cells[group_column])
    if id_column is None and _starts_with_ids(np.array(values[:_SAMPLE_LINES])):
        message = f"the first column of {path} is read as a dimension: if it holds ids, head it 'id'"
        warnings.warn(message, SlemposeWarning, stacklevel=3)
    return np.array(values), ids or None, groups or None


def _refuse_lists(path: Path, lines: list[str]) -> None:
    """A data frame's column of arrays would pass for labels, and its other numbers for the vectors."""
    for number, line in enumerate(lines[:_SAMPLE_LINES], start=1):
        if _has_content(line) and _LIST_OF_NUMBERS.search(line):
            raise FormatError(
                f"{path}, line {number}: a list in one cell; give each dimension a column, or save a .npy"
            )


def _find_delimiter(lines: list[str]) -> str:
    """Judged at the file's end, where no title can mislead. Commas come last: they may be decimal marks.

    A mark that is far rarer than another is part of a name, as the bars in "sp|P69905|HBA,0.1,0.2,..." are.
    """
    tail = list(itertools.islice(filter(_has_content, reversed(lines)), 3)) or [""]
    counts = {mark: statistics.median_high(line.count(mark) for line in tail) for mark in "\t;|,"}
    least = max(counts.values()) / 2
    return next((mark for mark, count in counts.items() if count and (count >= least or mark == "\t")), " ")


def _has_content(line: str) -> bool:
    return bool(line.strip()) and not line.startswith("# ")


def _rows(path: Path, lines: list[str], delimiter: str) -> Iterator[Row]:
    kept = (line if _has_content(line) else "\n" for line in lines)
    reader = csv.reader(kept, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield reader.line_num, cells
    except csv.Error as error:
        raise FormatError(f"{path}, line {reader.line_num}: {error}") from error


def _number(cell: str, delimiter: str) -> float:
    if "_" in cell:  # Python would take the name 2007_000032 for a number.
        raise ValueError(cell)
    return float((cell if delimiter == "," else cell.replace(",", ".")).replace("\N{MINUS SIGN}", "-"))


def _is_number(cell: str, delimiter: str) -> bool:
    try:
        _number(cell, delimiter)
    except ValueError:
        return False
    return True


def _is_data(cells: list[str], width: int, delimiter: str) -> bool:
    """A row as wide as the table is never a title: its bad cells must be reported, not skipped."""
    numbers = any(_is_number(cell, delimiter) for cell in cells)
    return numbers and (len(cells) == width or not _is_title(cells, delimiter))


def _is_title(cells: list[str], delimiter: str) -> bool:
    return sum(not _is_number(cell, delimiter) for cell in cells) > max(2, len(cells) // 2)


def _lacks_its_values(leading: list[Row], width: int) -> bool:
    """Whether the last row before any number is an entry whose values are missing, and so no header."""
    cells = leading[-1][1]
    follows_header = len(leading) > 1 and len(leading[-2][1]) == width
    return (len(cells) == width > 1 or follows_header) and {cell.lower() for cell in cells[1:]} <= _MISSING


def _starts_with_ids(rows: NDArray[np.float64]) -> bool:
    whole = (rows == np.round(rows)).all(axis=0)
    return len(set(rows[:, :1].flat)) == len(rows) > 2 and whole[0] and len(whole) > 1 and not whole[1:].any()


def _numbers_the_columns(cells: list[str], following: list[str], delimiter: str) -> bool:
    """Data frames head their columns 0, 1, 2 and so on, which would pass for a vector."""
    numbers = [cell for cell in cells if _is_number(cell, delimiter)]
    words = {cell.lower() for cell in cells} - set(numbers)
    starts = (0, 1) if words else (0,)
    if not any(numbers == [str(start + i) for i in range(len(numbers))] for start in starts):
        return False
    fractions = any(_is_number(cell, delimiter) and not cell.lstrip("-").isdecimal() for cell in following)
    return fractions or len(numbers) > 3 or bool(words & (_ID_HEADINGS | _GROUP_HEADINGS))


def _label_columns(
    header: list[str] | None, rows: list[list[str]], delimiter: str
) -> tuple[int | None, int | None, int | None]:
    """The columns of the ids, of the groups, and of a data frame's row numbers if those are not the ids.

    Text in any other column is reported with its row.
    """
    headings = [cell.lower() for cell in header or []]
    numbered = any(heading.isdecimal() for heading in headings)
    group = next((i for i, heading in enumerate(headings) if heading in _GROUP_HEADINGS), None)
    named = [
        i
        for i, heading in enumerate(headings)
        if heading in _ID_HEADINGS or heading.endswith("_id") or (numbered and not heading.isdecimal())
    ]
    edges = dict.fromkeys([0, 1, len(rows[0]) - 1]) if len(rows[0]) > 1 else {}
    words = {i: sum(bool(row[i]) and not _is_number(row[i], delimiter) for row in rows) for i in edges}
    text = [i for i in edges if 2 * words[i] > len(rows)]
    labels = [i for i in dict.fromkeys(named + text) if i != group]
    counts_rows = len(labels) > 1 and headings[:1] in ([""], ["unnamed: 0"]) and 0 not in text
    row_numbers = labels.pop(0) if counts_rows else None
    if group is None and len(labels) > 1:
        group = labels[1]
    return (labels[0] if labels else None), group, row_numbers
