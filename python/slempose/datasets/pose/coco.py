"""COCO keypoints (Lin et al., ECCV 2014): one annotation file, or the official folder of them."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.datasets.pose import _shared
from slempose.errors import FormatError
from slempose.io.text import read_json
from slempose.pose.boxes import to_torso
from slempose.pose.examples import Example, Point, PoseDataset

OFFICIAL_FILES = "annotations/person_keypoints_*.json"
# COCO itself has no video. These are the fields of our own exports and of the usual extensions.
_FRAME_KEYS, _VIDEO_KEYS = ("frame", "frame_id"), ("video_id", "vid_id")


def read_coco(path: Path) -> PoseDataset:
    """Training and validation files make the split. Without both kinds, every subject is on both sides."""
    files = sorted(path.glob(OFFICIAL_FILES)) or sorted(path.glob("*.json")) if path.is_dir() else [path]
    train: list[Example] = []
    test: list[Example] = []
    for file in files:
        (test if "val" in file.stem or "test" in file.stem else train).extend(_read_file(file))
    return PoseDataset(name="COCO", train=train or test, test=test or train, sides_by_position=True)


def _read_file(path: Path) -> list[Example]:
    content = read_json(path)
    examples = []
    with _shared.expecting(path, "COCO keypoint annotations"):
        images = {image["id"]: image for image in content["images"]}
        names = {category["id"]: category.get("keypoints") for category in content["categories"]}
        pictures = _shared.Pictures(_picture_folder(path, [image["file_name"] for image in images.values()]))
        for annotation in content["annotations"]:
            if annotation.get("iscrowd") or not annotation.get("keypoints"):
                continue
            if annotation["image_id"] not in images:
                raise ValueError(f"image {annotation['image_id']!r} is annotated, but not listed")
            if not (joints := _joints(annotation, names[annotation["category_id"]])):
                continue
            joints = _shared.sided_by_position(joints)
            image = images[annotation["image_id"]]
            frame = next((int(image[key]) for key in _FRAME_KEYS if image.get(key) is not None), None)
            video = next((image[key] for key in _VIDEO_KEYS if key in image), image["file_name"])
            examples.append(
                Example(
                    image=pictures.named(image["file_name"]),
                    box=_box(joints, annotation),
                    joints=joints,
                    sticks=_shared.sticks_between(joints),
                    group=str(video),
                    frame=frame,
                    track_id=None if frame is None else int(annotation.get("track_id", 0)),
                    image_id=image["id"],
                )
            )
    if not examples:
        raise FormatError(f"{path} has no labelled keypoints")
    return examples


def _picture_folder(path: Path, names: list[str]) -> Path:
    """Where COCO itself, CVAT or Roboflow put the pictures."""
    split = path.stem.rpartition("_")[2]
    roots = path.parent, path.absolute().parent.parent
    folders = [root / name for root in roots for name in (split, f"images/{split}", "images", "")]
    folders.append(Path())  # Our own exports name files as they were given to the command.
    with_pictures = (folder for name in names[:20] for folder in folders if (folder / name).exists())
    return next(with_pictures, next(folder for folder in folders if folder.is_dir()))


def _joints(annotation: dict[str, Any], names: list[str]) -> dict[str, Point]:
    """Hidden joints that have a position count as labelled, as in COCO's own evaluation."""
    values = np.array(annotation["keypoints"], np.float64)
    if values.size != 3 * len(names):
        raise ValueError(
            f"annotation {annotation.get('id')} has {values.size} values for {len(names)} joints"
        )
    triples = zip(names, values.reshape(-1, 3), strict=True)
    return _shared.labelled({name: triple[:2] for name, triple in triples if triple[2] > 0})


def _box(joints: dict[str, Point], annotation: dict[str, Any]) -> NDArray[np.float64]:
    if (box := _shared.box_from_joints(joints)) is not None:
        return box
    points = np.array(list(joints.values()))
    x, y, width, height = np.array(annotation.get("bbox") or [*points.min(0), *np.ptp(points, axis=0)], float)
    if not np.isfinite([x, y, width, height]).all():
        raise ValueError(f"the box of annotation {annotation.get('id')} is not finite")
    return to_torso(np.array([x, y, x + max(width, 4), y + max(height, 6)]), "person")
