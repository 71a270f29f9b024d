"""COCO keypoints (Lin et al., ECCV 2014), also as CVAT, Label Studio, Roboflow and MMPose write them."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.datasets.pose.reading import expecting, is_test_name, label_files
from slempose.datasets.pose.records import Annotation, Record, dataset_of, default_names, flagged
from slempose.datasets.pose.resolver import Resolver, before_roboflow, name_key
from slempose.errors import FormatError, SlemposeWarning
from slempose.io.images import picture_info
from slempose.io.text import read_json
from slempose.io.video import is_video
from slempose.pose.examples import PoseDataset, Unjointed
from slempose.pose.joint_names import standard_names
from slempose.pose.skeleton import COCO_JOINTS

_ROBOFLOW = "_annotations.coco.json"
_PREFIX = "person_keypoints_"
LABEL_FILES = (f"annotations/{_PREFIX}*.json", f"*/{_ROBOFLOW}", "[!.]*.json", "annotations/[!.]*.json")
# COCO itself has no video. These are the fields of our own exports and of the usual extensions.
_FRAME_KEYS, _VIDEO_KEYS = ("frame", "frame_id"), ("video_id", "vid_id")

_Entry = Mapping[str, Any]


def read_coco(path: Path) -> PoseDataset:
    """Training and validation files make the split. Without both kinds, every subject is on both sides."""
    files = [_File(each) for each in label_files(path, LABEL_FILES)]
    if not (names := [*dict.fromkeys(name for file in files for name in file.names)]):
        raise FormatError(f"{path} has no labelled keypoints")
    return dataset_of(
        "COCO",
        (record for file in files if not _is_test(file.path) for record in file.records.values()),
        (record for file in files if _is_test(file.path) for record in file.records.values()),
        names=names,
        links=(link for file in files for link in file.links),
        mirror_pairs=() if any(file.is_numbered for file in files) else None,
    )


class _File:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.names: list[str] = []
        self.links: list[tuple[str, str]] = []
        self.is_numbered = False
        content = read_json(path)
        if isinstance(content, list):
            raise FormatError(f"{path} holds a list, not COCO's labels: export them in the format COCO")
        with expecting(path, "COCO keypoint annotations"):
            self.records = _records(path, content["images"])
            annotations, categories = _joined(content["annotations"], content["categories"])
            counts = {
                a["category_id"]: np.size(a["keypoints"]) // 3 for a in annotations if a.get("keypoints")
            }
            joints = {
                c["id"]: self._add_category(c, counts[c["id"]]) for c in categories if c["id"] in counts
            }
            for each in annotations:
                if each["image_id"] not in self.records:
                    raise ValueError(f"image {each['image_id']!r} is annotated, but not listed")
                if each["category_id"] in counts:  # Others are things without joints, such as a ball.
                    _add_annotation(self.records[each["image_id"]], each, joints.get(each["category_id"]))
            _settle_tracks([*self.records.values()])

    def _add_category(self, category: _Entry, count: int) -> Sequence[str]:
        is_named = any(isinstance(name, str) and name for name in category.get("keypoints") or ())
        given = category["keypoints"] if is_named else default_names(count, str(category.get("name") or ""))
        if len(set(given)) != len(given) or not all(isinstance(name, str) and name for name in given):
            raise ValueError(f"category {category['id']} needs a distinct name for each joint")
        self.is_numbered |= not is_named and given != COCO_JOINTS
        self.names += (names := standard_names(given))
        pairs = [[str(end).removesuffix(".0") for end in pair] for pair in category.get("skeleton") or []]
        # COCO counts these from 1, but some tools count from 0, and some write names.
        first_number = int(not any("0" in pair for pair in pairs))
        by_key = {str(number): name for number, name in enumerate(names, start=first_number)}
        by_key |= zip(given, names, strict=True)
        sound = [pair for pair in pairs if len(pair) == 2 and all(end in by_key for end in pair)]
        if stale := ", ".join("-".join(pair) for pair in pairs if pair not in sound):
            message = f"{self.path}: the links {stale} of category {category['id']} name joints that it lacks"
            warnings.warn(f"{message}; ignoring them", SlemposeWarning, stacklevel=2)
        self.links += [(by_key[first], by_key[second]) for first, second in sound]
        return names


def _is_test(file: Path) -> bool:
    return is_test_name(file.parent.name if file.name == _ROBOFLOW else file.stem)


def _records(path: Path, images: Sequence[_Entry]) -> dict[Any, Record]:
    by_id: dict[Any, _Entry] = {}
    for image in images:
        if not (isinstance(image.get("file_name"), str) and image["file_name"]):
            raise ValueError(f"image {image['id']!r} has no file_name")
        if (first := by_id.setdefault(image["id"], image))["file_name"] != image["file_name"]:
            raise ValueError(f"{first['file_name']} and {image['file_name']} share the id {image['id']!r}")
    pictures = Resolver(*_folders(path)).find_all([image["file_name"] for image in by_id.values()])
    records = {}
    for identity, image in by_id.items():
        picture, name = pictures[image["file_name"]], PureWindowsPath(image["file_name"])
        _check_size(path, image, picture)
        video = next((image[key] for key in _VIDEO_KEYS if image.get(key) is not None), None)
        original = before_roboflow(name_key(name.name))  # Its augmented copies are held out together.
        group = image["file_name"] if original == name_key(name.name) else str(name.parent / original)
        records[identity] = Record(
            origin=f"image {identity!r} of {path}",
            image=picture,
            group=group if video is None else str(video),
            frame=next((int(image[key]) for key in _FRAME_KEYS if image.get(key) is not None), None),
            image_id=identity,
        )
    return records


def _folders(labels: Path) -> list[Path]:
    """Where tools put the pictures. CVAT names a file after the whole name of its subset."""
    words = labels.stem.removeprefix(_PREFIX).split("_")
    subsets = ["_".join(words[i:]) for i in range(1 if labels.stem.startswith(_PREFIX) else len(words))]
    names = [*(name for subset in subsets for name in (subset, f"images/{subset}")), "images", ""]
    roots = labels.parent, labels.absolute().parent.parent
    # Our own exports name files as they were given to the command.
    return [*(root / name for root in roots for name in names), Path()]


def _check_size(labels: Path, image: _Entry, picture: Path) -> None:
    """Labels miss a picture that was resized since, or whose EXIF rotation the labelling tool ignored."""
    stated = image.get("width"), image.get("height")
    if is_video(picture) or not all(isinstance(side, int) and side > 1 for side in stated):
        return
    try:
        width, height, *_ = picture_info(picture)
    except (OSError, FormatError):  # Whoever needs its pixels will say so.
        return
    if stated != (width, height):
        raise FormatError(
            f"{labels} labels {stated[0]} x {stated[1]} pixels, but {picture} has {width} x {height}: "
            "use the picture that was labelled or, if the labels fit this one, correct its width and height"
        )


def _joined(annotations: Sequence[_Entry], categories: Sequence[_Entry]) -> tuple[Sequence[_Entry], ...]:
    """Label Studio may write each joint as an annotation, named by its category. This joins them."""
    points = [each for each in annotations if each.get("keypoints")]
    if any(each.get("keypoints") for each in categories) or {len(a["keypoints"]) for a in points} != {3}:
        return annotations, categories
    used = {each["category_id"] for each in points}
    names = {category["id"]: category["name"] for category in categories if category["id"] in used}
    poses: dict[Any, dict[str, Any]] = {}
    for each in points:
        pose, name = poses.setdefault(each["image_id"], {}), names[each["category_id"]]
        if name in pose:
            raise ValueError(
                f"image {each['image_id']!r} has two of {name!r}, and does not say whose each is"
            )
        pose[name] = each["keypoints"]
    whole = [
        {"image_id": image, "category_id": 1, "keypoints": [pose.get(n, [0, 0, 0]) for n in names.values()]}
        for image, pose in poses.items()
    ]
    return whole, [{"id": 1, "keypoints": [*names.values()]}]


def _add_annotation(record: Record, entry: _Entry, names: Sequence[str] | None) -> None:
    """Hidden joints that have a position count as labelled, as in COCO's own evaluation."""
    which = f"annotation {entry.get('id')}"
    if names is None:
        raise ValueError(f"{which} is of category {entry['category_id']!r}, which is not listed")
    try:
        values = np.array(entry.get("keypoints") or np.zeros(3 * len(names)), np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"the keypoints of {which} are not all numbers") from error
    if values.size != 3 * len(names):
        raise ValueError(f"{which} has {values.size} values for {len(names)} joints")
    joints, hidden = flagged(names, values.reshape(-1, 3))
    extent, area, crowd = (
        _extent(entry),
        float(entry.get("area") or 0) or None,
        int(entry.get("iscrowd") or 0),
    )
    if joints and not crowd:
        cvat_attributes = entry.get("attributes") or {}
        track = entry.get("track_id", cvat_attributes.get("track_id"))
        track_id = None if track is None or record.frame is None else int(track)
        record.subjects.append(
            Annotation(joints=joints, hidden=hidden, extent=extent, area=area, track_id=track_id)
        )
    elif extent is not None:
        record.unjointed.append(Unjointed(extent, area, bool(crowd)))


def _extent(entry: _Entry) -> NDArray[np.float64] | None:
    x, y, width, height = np.array(entry.get("bbox") or [0, 0, 0, 0], float)
    box = np.array([x, y, x + width, y + height])
    return box if min(width, height) >= 1 and np.isfinite(box).all() else None


def _settle_tracks(records: Sequence[Record]) -> None:
    """A video with at most one subject in each frame needs no track ids."""
    crowded = {record.group for record in records if len(record.subjects) > 1}
    for record in records:
        if record.frame is not None and record.group not in crowded:
            record.subjects = [replace(each, track_id=each.track_id or 0) for each in record.subjects]
