"""Ids and folders as they stand in an address. An id may be a number, and a name need not be UTF-8."""

import re
from urllib.parse import quote, unquote

from slempose.search.records import Id


def key_of(name: Id) -> str:
    return f"={name}" if isinstance(name, int) else quote(name, safe="/ @#", errors="surrogateescape")


def id_of(key: str) -> Id:
    return int(key[1:]) if re.fullmatch(r"=-?[0-9]{1,19}", key) else name_of(key)


def name_of(key: str) -> str:
    return unquote(key, errors="surrogateescape")
