"""Ids and file names: checking them, and carrying them into SQLite and back."""

import os
import re
import sqlite3
from collections.abc import Iterable, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

from slempose.errors import InputError
from slempose.search.records import Id

SqlName = str | int | bytes

_SURROGATE = re.compile(r"[\ud800-\udfff]")


def check_id(value: object) -> Id:
    if isinstance(value, str):
        to_sql(value)
        return str(value)
    if isinstance(value, Path):
        return value.as_posix()
    if isinstance(value, Integral) and not isinstance(value, bool) and abs(int(value)) < 2**63:
        return int(value)
    raise InputError(f"an id must be a string or a 64-bit integer, not {value!r}")


def check_ids(ids: Any, count: int | None = None) -> Sequence[Id]:
    """Distinct ids, one for each of `count` things. A lone id stands for a list of one."""
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        ids = [ids]
    if isinstance(ids, range):
        for end in (*ids[:1], *ids[-1:]):
            check_id(end)
    checked = ids if isinstance(ids, range) else [check_id(each) for each in ids]
    if count is not None and len(checked) != count:
        raise InputError(f"there are {len(checked)} ids for {count} entries")
    if count is not None and not isinstance(ids, range):
        seen: set[Id] = set()
        for each in checked:
            if each in seen:
                raise InputError(f"the id {each!r} is given twice")
            seen.add(each)
    return checked


def to_sql(name: Id) -> SqlName:
    """A file's name need not be UTF-8, but SQLite's text must: such a name is stored as its bytes."""
    if not isinstance(name, str) or name.isascii() or not _SURROGATE.search(name):
        return name
    try:
        return os.fsencode(name)
    except UnicodeEncodeError:
        raise InputError(f"{name!r} is not valid text") from None


def from_sql(name: SqlName) -> Id:
    require_type([name], SqlName)
    return os.fsdecode(name) if isinstance(name, bytes) else name


def path_from_sql(name: SqlName) -> str:
    if "\0" in (text := str(from_sql(name))):
        raise sqlite3.DataError("it holds an impossible path")
    return text


def require_type(values: Iterable[object], kind: Any) -> None:
    """SQLite returns whatever a damaged file holds. `connect` names the file in this error."""
    if not all(isinstance(value, kind) for value in values):
        raise sqlite3.DataError("it holds a value of the wrong type")
