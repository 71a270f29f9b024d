"""`Poses.to_dict` for each picture or frame: one to a line, or all in a list."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from slempose.errors import FormatError
from slempose.export.exporter import Exporter
from slempose.export.restoring import Link, limbs_of, restore_poses
from slempose.io.text import json_bytes, read_json
from slempose.pose.poses import Poses


class JsonLines(Exporter):
    ending = ".jsonl"

    def add(self, poses: Poses) -> None:
        self.file.write(json_bytes(poses.to_dict()) + b"\n")

    @classmethod
    def recognises(cls, start: bytes) -> bool:
        return not start or (start.startswith(b"{") and b'"subjects"' in start.splitlines()[0])

    @classmethod
    def read(cls, path: Path) -> Iterator[Poses]:
        return _from_records(_lines(path))


class Json(Exporter):
    ending = ".json"

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._separator = b""
        file.write(b"[")

    def add(self, poses: Poses) -> None:
        self.file.write(self._separator + json_bytes(poses.to_dict()) + b"\n")
        self._separator = b","

    def finish(self) -> None:
        self.file.write(b"]\n")

    @classmethod
    def recognises(cls, start: bytes) -> bool:
        return re.match(rb'\[\s*\]|(\[|\{\s*\n).*"subjects"', start, re.DOTALL) is not None

    @classmethod
    def read(cls, path: Path) -> Iterator[Poses]:
        content = read_json(path)
        return _from_records([content] if isinstance(content, dict) else content)


def _lines(path: Path) -> Iterator[Any]:
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, start=1):
            try:
                yield from [json.loads(line)] if line.strip() else []
            except json.JSONDecodeError as error:
                raise FormatError(f"{path}, line {number}: not valid JSON ({error.msg})") from error


def _from_records(records: Iterable[Any]) -> Iterator[Poses]:
    """Only subjects name the joints, so a picture without any takes the names of its neighbours."""
    rest, leading = iter(records), []
    for record in rest:
        leading.append(record)
        if record["subjects"]:
            break
    example = leading[-1]["subjects"][:1] if leading else []
    links: dict[str, Link] = {}
    for record in itertools.chain(leading, rest):
        example = record["subjects"][:1] or example
        names, limb_names = (tuple(example[0][key] if example else ()) for key in ("keypoints", "limbs"))
        if example and any(name not in links for name in limb_names):
            links |= _links_of(example[0])
        known = limbs_of(names) | links
        drawn = tuple(known[name] for name in limb_names if name in known and set(known[name]) <= set(names))
        yield replace(_from_record(record, names, limb_names), links=drawn)


def _from_record(record: Any, names: tuple[str, ...], limb_names: tuple[str, ...]) -> Poses:
    subjects = record["subjects"]
    joints = [
        [*each["keypoints"][name], each["confidence"][name], each.get("visible", {}).get(name)]
        for each in subjects
        for name in names
    ]
    poses = restore_poses(
        joints,
        names,
        {},
        ids=[each["track_id"] for each in subjects],
        scores=[each["score"] for each in subjects],
        boxes=[each["box"] for each in subjects],
        extents=[each["extent"] for each in subjects] if all("extent" in each for each in subjects) else None,
        source=record["source"],
        frame=record["frame"],
        time=record["time"],
        image_size=tuple(size) if (size := record.get("image_size")) else None,
    )
    limbs = np.array([each["limbs"][name] for each in subjects for name in limb_names], np.float64)
    return replace(poses, limbs=limbs.reshape(len(subjects), len(limb_names), 2, 2), limb_names=limb_names)


def _links_of(subject: Any) -> dict[str, Link]:
    """A person's limbs are known. Any other is named after its far joint, and starts at its near one."""
    joints, links = subject["keypoints"], limbs_of(list(subject["keypoints"]))
    for name, (start, _) in subject["limbs"].items():
        near = [joint for joint, point in joints.items() if point == start and joint != name]
        if name in joints and len(near) == 1 and None not in start:
            links[name] = near[0], name
    return links
