"""The record, in the folder that copies were moved to, of where each came from."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from slempose.errors import FormatError
from slempose.io.atomic import replacing

MOVED_LIST = "slempose-moved.jsonl"


@dataclass(frozen=True)
class Move:
    """A file's place in the collection, and its place in the folder that it was moved to."""

    original: Path
    aside: Path
    collection: Path
    """The indexed folder that it came from."""


def read_moves(folder: Path) -> list[Move]:
    """There are none if the folder has no list."""

    def moves(lines: list[bytes]) -> Iterator[Move]:
        for record in map(json.loads, filter(bytes.strip, lines)):
            name, original = Path(record["file"]), Path(record["from"])
            if name.is_absolute() or ".." in name.parts or not name.parts or not original.is_absolute():
                raise ValueError(f"{name} cannot have been moved from {original}")
            yield Move(original, folder / name, Path(record["collection"]))

    if not (folder / MOVED_LIST).exists():
        return []
    try:
        return list(moves((folder / MOVED_LIST).read_bytes().splitlines()))
    except (KeyError, TypeError, ValueError) as error:
        raise FormatError(f"{folder / MOVED_LIST} is damaged ({error})") from error


def write_moves(folder: Path, moves: Sequence[Move]) -> None:
    if not moves:
        (folder / MOVED_LIST).unlink(missing_ok=True)
        return
    with replacing(folder / MOVED_LIST) as file:
        for move in moves:
            record = {
                "file": move.aside.relative_to(folder).as_posix(),
                "from": str(move.original),
                "collection": str(move.collection),
            }
            file.write(f"{json.dumps(record)}\n".encode())
