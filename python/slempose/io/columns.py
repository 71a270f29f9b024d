"""Which columns of a table or data frame are the ids, the groups and the dimensions of its vectors."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_ID = re.compile(r"((.*[_ ])?id|name|file|filename|path)s?|image|uid|uuid")
_TEXT_ID = re.compile(r".*[_ ](name|file|path)s?")
_GROUP = re.compile(r"(group|label|class|category|target)([_ ]?(id|name)|s)?|classes|categories")
_MAYBE_ID = re.compile(r"key|item|sku|code|product|no\.?|nr\.?|number")  # or, with other ids, dimensions
_ROW_NUMBERS = re.compile(r"|index|idx|unnamed: 0|__index_level_0__")
_DIMENSION = re.compile(r"\D*\d+")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|mean|average", re.IGNORECASE)


class Roles(NamedTuple):
    ids: int | None
    groups: int | None
    dimensions: list[int]


def column_roles(header: Sequence[str] | None, is_text: Sequence[bool]) -> Roles:
    """Headings decide. Where they do not, the first column of text holds the ids, and the next the groups."""
    headings = [re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", heading.strip()).lower() for heading in header or ()]

    def headed(pattern: re.Pattern[str]) -> list[int]:
        return [i for i, heading in enumerate(headings) if pattern.fullmatch(heading)]

    groups, text = headed(_GROUP), [i for i, each in enumerate(is_text) if each]
    named = headed(_ID) + [i for i in headed(_TEXT_ID) if is_text[i]]
    named.sort(key=lambda i: (headings[i] != "id", not is_text[i]))
    row_numbers = [i for i in headed(_ROW_NUMBERS) if i == 0 or headings[i]]
    is_numbered = any(heading.isdecimal() for heading in headings)
    unnumbered = [i for i, name in enumerate(headings) if is_numbered and not name.isdecimal()]
    ranked = dict.fromkeys([*named, *text, *(i for i in unnumbered if i not in row_numbers)])
    labels = [i for i in ranked if i not in groups]
    ids = next(iter(labels or row_numbers or headed(_MAYBE_ID)), None)
    group = next(iter(groups or labels[1:]), None)
    # Further text that no heading explains stays a dimension, so that it is reported as no number.
    taken = {ids, group, *named, *groups, *row_numbers, *unnumbered}
    return Roles(ids, group, [i for i in range(len(is_text)) if i not in taken])


def doubt_about(
    values: NDArray[Any], ids: Sequence[str] | None, headings: Sequence[str] | None
) -> str | None:
    """What speaks against reading all of `values` as vectors, and how to settle it."""
    if len(values) < 3 or values.shape[1] < 2:
        return None
    is_whole = (values[:100] % 1 == 0).all(axis=0)
    for i in (0, -1) if ids is None else ():
        column, heading = values[:, i], headings[i] if headings else ""
        if is_whole[i] and not _DIMENSION.fullmatch(heading) and len(set(column)) == len(column):
            is_apart = is_whole.sum() == 1 or column.min() > 10 * np.abs(np.delete(values[:100], i, 1)).max()
            if is_apart or (i == 0 and (np.diff(column) == 1).all()):
                name = f"the column {heading!r}" if heading else f"the {'last' if i else 'first'} column"
                return f"{name} may hold ids or a dimension: head it 'id' if ids, or 'x0' if not"
    total = values.sum(axis=0, dtype=np.float64)
    has_terms = np.count_nonzero(values, axis=0).max() > 2
    for i, place in ((-1, "last"), (0, "first")):
        is_sum = has_terms and np.abs(total / 2 - values[i]).max() <= 2.5e-4 * np.abs(total).max()
        if is_sum or (i and ids and _TOTAL.fullmatch(ids[i])):
            return (
                f"the {place} row looks like totals: delete it, or move it among the others if it is a vector"
            )
    return None
