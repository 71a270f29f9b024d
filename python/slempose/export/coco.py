"""COCO's keypoint formats: a whole data set, and the bare list of results that its evaluation takes."""

import itertools
import shutil
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from slempose.errors import SlemposeWarning
from slempose.export.coco_labels import CocoCategory, CocoLabels, CocoPictures
from slempose.export.exporter import Exporter
from slempose.export.restoring import limbs_of, restore_poses
from slempose.io.atomic import PathLike
from slempose.io.text import json_bytes, read_json
from slempose.pose.poses import Poses
from slempose.pose.skeleton import COCO_JOINTS

_SEPARATOR = b",\n"
_HIDDEN, _SEEN = 1, 2  # COCO's flags; 0 is a joint without a place


class CocoResults(Exporter):
    ending = ".coco-results.json"
    _opening = b"["

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._pictures, self._category = CocoPictures(None), CocoCategory(None)
        self._annotation_ids = itertools.count(1)
        self._separator = b""
        file.write(self._opening)

    def use_labels(self, path: PathLike) -> None:
        labels = CocoLabels.read(path)
        self._pictures, self._category = CocoPictures(labels), CocoCategory(labels)

    def add(self, poses: Poses) -> None:
        image = self._pictures.entry(poses)
        self._annotate(
            poses, image["id"], {key: image[key] for key in ("file_name", "frame") if key in image}
        )

    def finish(self) -> None:
        self.file.write(b"]\n")
        if self._pictures.has_counted:
            message = "the pictures were given ids by counting; for pycocotools, take them from your labels"
            warnings.warn(f"{message} with ids_from= or --ids-from", SlemposeWarning, stacklevel=3)

    @classmethod
    def recognises(cls, start: bytes) -> bool:
        return start.startswith(b"[") and b'"image_id"' in start

    @classmethod
    def read(cls, path: Path) -> Iterator[Poses]:
        for annotations in _by_image(read_json(path)).values():
            count = len(annotations[0]["keypoints"]) // 3
            names = COCO_JOINTS if count == len(COCO_JOINTS) else [f"joint_{n + 1}" for n in range(count)]
            yield _restored(annotations[0], annotations, {"keypoints": names})

    def _annotate(self, poses: Poses, image_id: object, picture: dict[str, Any]) -> None:
        slots = self._category.slots(poses)
        common = {"image_id": image_id, **picture, "category_id": self._category.entry["id"]}
        annotations = (
            {"id": next(self._annotation_ids), **common, **_annotation(poses, subject, slots)}
            for subject in range(len(poses))
        )
        if entries := _SEPARATOR.join(map(json_bytes, annotations)):
            self.file.write(self._separator + entries)
            self._separator = _SEPARATOR


class Coco(CocoResults):
    ending = ".coco.json"
    _opening = b'{"info": {"description": "Poses estimated by slempose"}, "annotations": [\n'

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._images = tempfile.TemporaryFile()  # noqa: SIM115  (they follow the annotations, however many)

    def add(self, poses: Poses) -> None:
        image = self._pictures.entry(poses)
        self._images.write(_SEPARATOR + json_bytes(image))
        self._annotate(poses, image["id"], {})

    def finish(self) -> None:
        self.file.write(b'\n], "images": [\n')
        self._images.seek(len(_SEPARATOR))
        shutil.copyfileobj(self._images, self.file)
        self.file.write(b'\n], "categories": [' + json_bytes(self._category.entry) + b"]}\n")

    def close(self) -> None:
        self._images.close()

    @classmethod
    def recognises(cls, start: bytes) -> bool:
        return start.startswith(b"{") and any(key in start for key in (b'"annotations"', b'"images"'))

    @classmethod
    def read(cls, path: Path) -> Iterator[Poses]:
        content = read_json(path)
        (category,) = (each for each in content["categories"] if each.get("keypoints"))
        annotations = _by_image(
            [each for each in content["annotations"] if each["category_id"] == category["id"]]
        )
        return (_restored(image, annotations[image["id"]], category) for image in content["images"])


def _annotation(poses: Poses, subject: int, slots: Sequence[int | None]) -> dict[str, Any]:
    flags = np.where(poses.seen[subject], _SEEN, _HIDDEN)
    joints = np.column_stack([poses.keypoints[subject].round(2), flags, poses.confidence[subject].round(3)])
    joints[~np.isfinite(joints).all(axis=1)] = 0
    rows = [[0, 0, 0, 0] if slot is None else joints[slot].tolist() for slot in slots]
    corner, far_corner = poses.extents[subject].round(2).reshape(2, 2)
    annotation = {
        "keypoints": [value for x, y, flag, _ in rows for value in (x, y, int(flag))],
        "keypoint_scores": [row[3] for row in rows],
        "num_keypoints": sum(row[2] > 0 for row in rows),
        "bbox": np.round([*corner, *(far_corner - corner)], 2).tolist(),
        "area": round(float((far_corner - corner).prod()), 2),
        "iscrowd": 0,
        "score": round(float(poses.scores[subject]), 3),
    }
    return annotation | ({} if poses.track_ids is None else {"track_id": int(poses.track_ids[subject])})


def _by_image(annotations: list[Any]) -> defaultdict[Any, list[Any]]:
    grouped = defaultdict(list)
    for annotation in annotations:
        grouped[annotation["image_id"]].append(annotation)
    return grouped


def _restored(image: dict[str, Any], annotations: list[Any], category: dict[str, Any]) -> Poses:
    names = category["keypoints"]
    shape = len(annotations), len(names)
    x, y, flags = np.moveaxis(np.reshape([each["keypoints"] for each in annotations], (*shape, 3)), -1, 0)
    confidence = np.reshape([each["keypoint_scores"] for each in annotations], shape)
    joints = np.stack(
        [np.where(flags, x, np.nan), np.where(flags, y, np.nan), confidence, flags == _SEEN], -1
    )
    corners, sides = np.reshape([each["bbox"] for each in annotations], (-1, 2, 2)).swapaxes(0, 1)
    return restore_poses(
        joints,
        names,
        limbs_of(names, [(names[near - 1], names[far - 1]) for near, far in category.get("skeleton", ())]),
        ids=[each.get("track_id", position) for position, each in enumerate(annotations)],
        scores=[each["score"] for each in annotations],
        extents=np.hstack([corners, corners + sides]),
        source=image.get("video_id", image.get("file_name")),
        frame=image.get("frame"),
        time=image.get("time"),
        image_size=(image["width"], image["height"]) if "width" in image else None,
    )
