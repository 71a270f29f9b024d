"""`Poses.records` as CSV: a row for each subject and joint."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from slempose.errors import FormatError
from slempose.export.exporter import Exporter
from slempose.export.restoring import limbs_of, restore_poses
from slempose.io.text import csv_bytes, from_spreadsheet_text, looks_like_formula, spreadsheet_text
from slempose.pose.poses import RECORD_FIELDS, Poses

_HEADER = re.compile(r"(?=.*track_id)(?=.*joint)(?=.*confidence).*?([,;\t])", re.IGNORECASE)


class LongCsv(Exporter):
    ending = ".csv"

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        file.write(csv_bytes([RECORD_FIELDS]))

    def add(self, poses: Poses) -> None:
        rows = poses.records() or [{"frame": poses.frame, "time": poses.time}]
        # Still the same path, but no spreadsheet takes it for a formula.
        source = f"./{poses.source}" if looks_like_formula(poses.source or "") else poses.source
        guarded = (row | {"source": source, "joint": spreadsheet_text(row.get("joint", ""))} for row in rows)
        self.file.write(csv_bytes([row.get(field) for field in RECORD_FIELDS] for row in guarded))

    @classmethod
    def recognises(cls, start: bytes) -> bool:
        return start[:1] not in b"[{" and any(map(_HEADER.match, start.decode(errors="replace").splitlines()))

    @classmethod
    def read(cls, path: Path) -> Iterator[Poses]:
        names = list(dict.fromkeys(row.joint for row in _rows(path) if row.joint))
        limbs = limbs_of(names)
        for (source, frame, time), subjects in _pictures(path):
            joints = [subject.get(name, [None] * 4) for subject in subjects.values() for name in names]
            yield restore_poses(joints, names, limbs, ids=[*subjects], source=source, frame=frame, time=time)


class _Picture(NamedTuple):
    source: str | None
    frame: int | None
    time: float | None


class _Row(NamedTuple):
    line: int
    picture: _Picture
    subject: int
    joint: str
    values: list[float | None]


def _pictures(path: Path) -> Iterator[tuple[_Picture, dict[int, dict[str, list[float | None]]]]]:
    current: _Picture | None = None
    subjects: dict[int, dict[str, list[float | None]]] = {}
    finished = set()
    for row in _rows(path):
        # Results of arrays have no source to tell them apart.
        starts_anew = not (row.joint and subjects) or row.joint in subjects.get(row.subject, ())
        if current is not None and (row.picture != current or starts_anew):
            yield current, subjects
            subjects = {}
            finished.add(current)
            if row.picture != current and row.picture in finished:
                raise FormatError(
                    f"{path}, line {row.line}: a picture's rows are apart; sort by source and frame"
                )
        current = row.picture
        if row.joint:
            subjects.setdefault(row.subject, {})[row.joint] = row.values
    if current is not None:
        yield current, subjects


def _rows(path: Path) -> Iterator[_Row]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        above, header = next((n, found) for n, line in enumerate(file, 1) if (found := _HEADER.match(line)))
        fields = [field.strip().lower() for field in next(csv.reader([header.string], delimiter=header[1]))]
        reader = csv.DictReader(file, fields, delimiter=header[1], strict=True)
        try:
            for cells in reader:
                # Files that were joined end to end repeat their header.
                if any(str(cell or "").strip() for cell in cells.values()) and cells["joint"] != "joint":
                    yield _row(above + reader.line_num, cells)
        except (csv.Error, ValueError) as error:
            raise FormatError(f"{path}, line {above + reader.line_num}: {error}") from error


def _row(line: int, cells: dict[str, str]) -> _Row:
    if None in cells or None in cells.values():
        raise ValueError("the row has other columns than the header")
    texts = (
        cells.get(field, "").strip()
        for field in ("frame", "time", "track_id", "x", "y", "confidence", "visible")
    )
    frame, time, subject, *values = (float(text.replace(",", ".")) if text else None for text in texts)
    if not cells["joint"].strip() and any(values):
        raise ValueError("the row has values, but names no joint")
    source = cells.get("source", "")
    source = source[2:] if source.startswith("./") and looks_like_formula(source[2:]) else source
    picture = _Picture(source or None, None if frame is None else int(frame), time)
    return _Row(line, picture, int(subject or 0), from_spreadsheet_text(cells["joint"].strip()), values)
