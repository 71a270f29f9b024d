"""The ids of a COCO export's pictures and the category of its subjects, which labels may dictate."""

import functools
import itertools
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any, Self

from slempose.errors import FormatError, InputError
from slempose.io.atomic import PathLike
from slempose.io.kinds import MEDIA_SUFFIXES
from slempose.io.text import read_json
from slempose.io.video import frame_files, is_video
from slempose.pose.joint_names import standard_names
from slempose.pose.poses import Poses
from slempose.pose.skeleton import COCO_JOINTS

_Name = tuple[str, str, int | None]  # folder, name, frame of a video
_PERSON = {"id": 1, "name": "person", "keypoints": COCO_JOINTS}


@dataclass(frozen=True)
class CocoLabels:
    """What results must share with a file of labels for COCO's evaluation to compare the two."""

    path: PathLike
    ids: dict[_Name, set[Any]]
    categories: list[dict[str, Any]]

    @classmethod
    def read(cls, path: PathLike) -> Self:
        content, ids = read_json(path), defaultdict(set)
        try:
            for image in content["images"]:
                for key in _picture_keys(image["file_name"], image.get("frame")):
                    ids[key].add(image["id"])
            categories = [
                {
                    "id": each["id"],
                    "name": each.get("name", "subject"),
                    "keypoints": [*map(str, each["keypoints"])],
                }
                for each in content.get("categories", [])
                if each.get("keypoints")
            ]
        except (AttributeError, LookupError, TypeError) as error:
            raise FormatError(f"{path} does not list COCO images and categories, each with an id") from error
        return cls(path, ids, categories)

    def id_of(self, name: str, frame: int | None) -> Any:
        ids = next((self.ids[key] for key in _picture_keys(name, frame) if key in self.ids), ())
        if len(ids) != 1:
            raise InputError(f"{self.path} lists {'several pictures' if ids else 'no picture'} named {name}")
        return next(iter(ids))

    def category_of(self, names: tuple[str, ...]) -> dict[str, Any]:
        """The first of those that share the most joints with a model."""
        best = max(self.categories, key=lambda each: len(set(_joints(each)) & set(names)))
        if set(_joints(best)).isdisjoint(names):
            raise InputError(f"{self.path} has none of the model's joints, {', '.join(names)}")
        return best


class CocoCategory:
    """That of the labels, or else COCO's person if its 17 joints will do, or else the model's own."""

    def __init__(self, labels: CocoLabels | None) -> None:
        self._labels = labels
        self._names: tuple[str, ...] | None = None
        self.entry: dict[str, Any] = _PERSON | {"skeleton": []}

    def slots(self, poses: Poses) -> list[int | None]:
        """For each of the category's joints, its position among the model's."""
        if self._names is None:
            self._names, self.entry = poses.names, self._entry_for(poses)
        if poses.names != self._names:
            raise InputError("a COCO file takes the results of one skeleton, and these have several")
        return [poses.names.index(name) if name in poses.names else None for name in _joints(self.entry)]

    def _entry_for(self, poses: Poses) -> dict[str, Any]:
        if self._labels and self._labels.categories:
            category = self._labels.category_of(poses.names)
        elif set(poses.names) <= set(COCO_JOINTS):
            category = _PERSON
        else:
            category = {"id": 1, "name": "subject", "keypoints": poses.names}
        slots = {name: slot for slot, name in enumerate(_joints(category), start=1)}
        links = [[slots[near], slots[far]] for near, far in poses.links if {near, far} <= slots.keys()]
        return category | {"skeleton": links}


class CocoPictures:
    """Ids come from a file of labels. Without one they are counted, unless a name is a number as in COCO."""

    def __init__(self, labels: CocoLabels | None) -> None:
        self._labels = labels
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
        id_of = self._labels.id_of if self._labels else self._new_id
        identity = id_of(fields["file_name"] or "", poses.frame)
        return {"id": identity} | {key: value for key, value in fields.items() if value is not None}

    def _new_id(self, name: str, frame: int | None) -> int:
        stem = PurePath(name).stem if frame is None else ""
        if stem.isdecimal() and self._counted < int(stem) < 1 << 53 and int(stem) not in self._numbered:
            self._numbered.add(int(stem))
            return int(stem)
        self._counted = next(i for i in itertools.count(self._counted + 1) if i not in self._numbered)
        return self._counted


def _joints(category: dict[str, Any]) -> tuple[str, ...]:
    return standard_names(category["keypoints"])


def _picture_keys(name: str, frame: int | None) -> list[_Name]:
    """Ways to name a picture, the more exact first: with and without its folder and its extension."""
    path = PureWindowsPath(name)  # It splits at both kinds of slash.
    stem = path.stem if path.suffix.lower() in MEDIA_SUFFIXES else path.name
    frame = frame if is_video(path) else None
    return [(folder, each, frame) for folder in (path.parent.name, "") for each in (path.name, stem)]
