"""The `images` of a COCO export: each result's file, and an id for it."""

import functools
import itertools
from collections import defaultdict
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any

from slempose.errors import FormatError, InputError
from slempose.io.atomic import PathLike
from slempose.io.text import read_json
from slempose.io.video import frame_files, is_video
from slempose.pose.poses import Poses

_Name = tuple[str, str, int | None]  # folder, stem, frame of a video


class CocoPictures:
    """Ids come from a file of labels. Without one they are counted, unless a name is a number as in COCO."""

    def __init__(self, labels: PathLike | None) -> None:
        self._labels = labels
        self._labelled = {} if labels is None else _ids_by_name(labels)
        self._numbered: set[int] = set()
        self._counted = 0
        self._frame_files = functools.lru_cache(1)(frame_files)

    @property
    def has_counted(self) -> bool:
        return self._counted > 0

    def entry(self, poses: Poses) -> dict[str, Any]:
        width, height = poses.image_size or (None, None)
        fields: dict[str, Any] = {"file_name": poses.source, "width": width, "height": height}
        fields |= {"frame": poses.frame, "time": poses.time}
        if poses.source and poses.frame is not None and Path(poses.source).is_dir():
            fields |= {
                "file_name": str(self._frame_files(poses.source)[poses.frame]),
                "video_id": poses.source,
            }
        name = fields["file_name"] or ""
        identity = (
            self._new_id(name, poses.frame) if self._labels is None else self._look_up(name, poses.frame)
        )
        return {"id": identity} | {key: value for key, value in fields.items() if value is not None}

    def _look_up(self, name: str, frame: int | None) -> Any:
        ids = next((self._labelled[key] for key in picture_keys(name, frame) if key in self._labelled), ())
        if len(ids) != 1:
            raise InputError(
                f"{self._labels} lists {'several pictures' if ids else 'no picture'} named {name}"
            )
        return next(iter(ids))

    def _new_id(self, name: str, frame: int | None) -> int:
        stem = PurePath(name).stem if frame is None else ""
        if stem.isdecimal() and self._counted < int(stem) < 1 << 53 and int(stem) not in self._numbered:
            self._numbered.add(int(stem))
            return int(stem)
        self._counted = next(i for i in itertools.count(self._counted + 1) if i not in self._numbered)
        return self._counted


def picture_keys(name: str, frame: int | None) -> list[_Name]:
    """Ways to name a picture, the more exact first. The extension is not part of any."""
    path = PureWindowsPath(name)  # It splits at both kinds of slash.
    frame = frame if is_video(path) else None
    return [(path.parent.name, path.stem, frame), ("", path.stem, frame)]


def _ids_by_name(labels: PathLike) -> dict[_Name, set[Any]]:
    content, ids = read_json(labels), defaultdict(set)
    try:
        for image in content["images"]:
            for key in picture_keys(image["file_name"], image.get("frame")):
                ids[key].add(image["id"])
    except (LookupError, TypeError) as error:
        raise FormatError(f"{labels} does not list COCO images, each with an id and a file_name") from error
    return ids
