"""Which columns of a table or data frame are the ids, the groups and the dimensions of its vectors."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_ID = re.compile(r"((.*[_ ])?id|name|file|filename|path)s?|image|uid|uuid")
_TEXT_ID = re.compile(r".*[_ ](name|file|path)s?")
_GROUP = re.compile(r"(group|label|class|category|target)([_ ]?(id|name)|s)?|classes|categories")
_MAYBE_ID = re.compile(r"key|item|sku|code|no\.?|nr\.?|number")  # With other ids, these are dimensions.
_ROW_NUMBERS = re.compile(r"|index|unnamed: 0|__index_level_0__")
_DIMENSION = re.compile(r"\D*\d+")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|mean|average", re.IGNORECASE)


class Roles(NamedTuple):
    ids: int | None
    groups: int | None
    dimensions: list[int]


def column_roles(header: Sequence[str] | None, is_text: Sequence[bool]) -> Roles:
    """Headings decide. Where they do not, the first column of text holds the ids, and the next the groups."""
    headings = [heading.strip().lower() for heading in header or ()]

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


def doubt_about(values: NDArray[Any], ids: Sequence[str] | None, first_heading: str) -> str | None:
    """What speaks against reading all of `values` as vectors, and how to settle it."""
    if len(values) < 3 or values.shape[1] < 2:
        return None
    first, others = values[:, 0], values[:, 1:]
    is_whole = (values[:100] % 1 == 0).all(axis=0)
    if (
        ids is None
        and is_whole[0]
        and not _DIMENSION.fullmatch(first_heading)
        and len(set(first)) == len(first)
    ):
        is_apart = not is_whole[1:].any() or first.min() > 10 * np.abs(others).max()
        if is_apart or (np.diff(first) == 1).all():
            column = f"the column {first_heading!r}" if first_heading else "the first column"
            return f"{column} may hold ids or a dimension: head it 'id' if ids, or 'x0' if not"
    total = values[:-1].sum(axis=0, dtype=np.float64)
    is_sum = np.abs(total - values[-1]).max() <= 1e-3 * np.abs(total).max()
    if (is_sum and np.count_nonzero(values[:-1], axis=0).max() > 1) or (ids and _TOTAL.fullmatch(ids[-1])):
        return "the last row looks like totals: delete it, or move it up if it is a vector"
    return None
