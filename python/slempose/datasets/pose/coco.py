"""COCO keypoints (Lin et al., ECCV 2014): one annotation file, or a folder of them."""

import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.datasets.pose import _shared
from slempose.datasets.pose.coco_pictures import find_pictures
from slempose.errors import FormatError, SlemposeWarning
from slempose.io.text import read_json
from slempose.io.video import is_video
from slempose.pose.boxes import to_torso
from slempose.pose.examples import Example, Labelling, Point, PoseDataset
from slempose.pose.skeleton import ARM_LIMBS

_ROBOFLOW = "_annotations.coco.json"
LABEL_FILES = (
    "annotations/person_keypoints_*.json",
    f"*/{_ROBOFLOW}",
    "[!.]*.json",
    "annotations/[!.]*.json",
)
_ROBOFLOW_COPY = re.compile(r"\.rf\.\w+\.\w+$")  # Its augmented copies of one picture differ only in this.
# COCO itself has no video. These are the fields of our own exports and of the usual extensions.
_FRAME_KEYS, _VIDEO_KEYS = ("frame", "frame_id"), ("video_id", "vid_id")
_TEST_WORDS = {"val", "valid", "validation", "test", "testing"}
_UPRIGHT_SHARE = 0.75


def read_coco(path: Path) -> PoseDataset:
    """Training and validation files make the split. Without both kinds, every subject is on both sides."""
    files = _shared.label_files(path, LABEL_FILES)
    train: list[Example] = []
    test: list[Example] = []
    names: dict[str, None] = {}
    links: dict[tuple[str, str], None] = {}
    for file in files:
        examples, own = _read_file(file)
        (test if _is_test(file) else train).extend(examples)
        names |= dict.fromkeys(own.names)
        links |= dict.fromkeys(own.links)
    _warn_of_overlap(path, train, test)
    if people := _are_upright_people(set(names), train + test):
        train, test = ([_facing_camera(example) for example in side] for side in (train, test))
    return PoseDataset(
        name="COCO",
        train=train or test,
        test=test or train,
        labelling=Labelling(names=tuple(names), links=tuple(links), upright_people=people),
        sides_by_position=people,
    )


def _is_test(file: Path) -> bool:
    name = file.parent.name if file.name == _ROBOFLOW else file.stem
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)}
    return bool(words & _TEST_WORDS) and not words & {"train", "training"}


def _warn_of_overlap(path: Path, train: list[Example], test: list[Example]) -> None:
    if shared := {(each.image, each.frame) for each in train} & {(each.image, each.frame) for each in test}:
        example = min(image for image, _ in shared)
        message = f"{path}: test pictures are also in a training file, {example} and {len(shared) - 1} more"
        warnings.warn(
            f"{message}, so a model trained on these scores too high", SlemposeWarning, stacklevel=3
        )


def _are_upright_people(names: set[str], examples: list[Example]) -> bool:
    """With a person's arms, and most torsos within 45 degrees of standing."""
    torsos = np.reshape([each.sticks["torso"] for each in examples if "torso" in each.sticks], (-1, 2, 2))
    across, down = (torsos[:, 1] - torsos[:, 0]).T
    has_arms = names.issuperset(joint for ends in ARM_LIMBS.values() for joint in ends)
    return has_arms and bool((down > np.abs(across)).sum() >= _UPRIGHT_SHARE * len(torsos))


def _facing_camera(example: Example) -> Example:
    joints = _shared.sided_by_position(dict(example.joints))
    return replace(example, joints=joints, true_sides=example.joints, sticks=_shared.sticks_between(joints))


def _labelling(categories: list[dict[str, Any]]) -> Labelling:
    names: list[str] = []
    links = []
    for category in categories:
        own, pairs = category.get("keypoints") or [], category.get("skeleton") or []
        if len(set(own)) != len(own) or not all(isinstance(name, str) and name for name in own):
            raise ValueError(f"category {category['id']} needs a distinct name for each joint")
        # COCO counts these from 1, but some tools count from 0, and some write names.
        by_key = dict(enumerate(own, start=int(not any(0 in pair for pair in pairs)))) | {n: n for n in own}
        for pair in pairs:
            if len(pair) != 2 or not all(end in by_key for end in pair):
                raise ValueError(f"the link {pair} of category {category['id']} names an unknown joint")
            links.append((by_key[pair[0]], by_key[pair[1]]))
        names += own
    return Labelling(names=tuple(names), links=tuple(links))


def _read_file(path: Path) -> tuple[list[Example], Labelling]:
    content = read_json(path)
    with _shared.expecting(path, "COCO keypoint annotations"):
        images = _by_id(content["images"])
        names = {category["id"]: category.get("keypoints") for category in content["categories"]}
        pictures = find_pictures(path, [*images.values()])
        annotations = [each for each in content["annotations"] if each.get("keypoints")]
        examples = []
        for each in annotations:
            if each["image_id"] not in images:
                raise ValueError(f"image {each['image_id']!r} is annotated, but not listed")
            if not int(each.get("iscrowd") or 0) and (
                joints := _joints(each, names.get(each["category_id"]))
            ):
                examples.append(_example(each, joints, images[each["image_id"]], pictures))
        _check_one_frame_each(examples)
        used = {each["category_id"] for each in annotations}
        labelling = _labelling([category for category in content["categories"] if category["id"] in used])
    if not examples:
        raise FormatError(f"{path} has no labelled keypoints")
    return examples, labelling


def _example(
    annotation: dict[str, Any], joints: dict[str, Point], image: dict[str, Any], pictures: dict[str, Path]
) -> Example:
    frame = next((int(image[key]) for key in _FRAME_KEYS if image.get(key) is not None), None)
    video = next((image[key] for key in _VIDEO_KEYS if image.get(key) is not None), None)
    return Example(
        image=pictures[image["file_name"]],
        box=_box(joints, annotation),
        extent=_extent(annotation),
        joints=joints,
        sticks=_shared.sticks_between(joints),
        group=_ROBOFLOW_COPY.sub("", image["file_name"]) if video is None else str(video),
        frame=frame,
        track_id=None if frame is None else int(annotation.get("track_id") or 0),
        image_id=image["id"],
    )


def _by_id(images: list[dict[str, Any]]) -> dict[Any, dict[str, Any]]:
    """Files that were merged by hand often repeat ids, which would put labels on the wrong picture."""
    found: dict[Any, dict[str, Any]] = {}
    for image in images:
        if not (isinstance(image.get("file_name"), str) and image["file_name"]):
            raise ValueError(f"image {image['id']!r} has no file_name")
        if (first := found.setdefault(image["id"], image))["file_name"] != image["file_name"]:
            raise ValueError(f"{first['file_name']} and {image['file_name']} share the id {image['id']!r}")
    return found


def _check_one_frame_each(examples: list[Example]) -> None:
    frames: dict[Path, int | None] = {}
    for each in examples:
        if frames.setdefault(each.image, each.frame) != each.frame and not is_video(each.image):
            raise ValueError(
                f"it labels several pages or frames of {each.image}; give each a file of its own"
            )


def _joints(annotation: dict[str, Any], names: list[str] | None) -> dict[str, Point]:
    """Hidden joints that have a position count as labelled, as in COCO's own evaluation."""
    if not names:
        problem = f"category {annotation['category_id']!r}, which names no joints"
        raise ValueError(f"annotation {annotation.get('id')} is of {problem}")
    try:
        values = np.array(annotation["keypoints"], np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"the keypoints of annotation {annotation.get('id')} are not all numbers") from error
    if values.size != 3 * len(names):
        raise ValueError(
            f"annotation {annotation.get('id')} has {values.size} values for {len(names)} joints"
        )
    triples = zip(names, values.reshape(-1, 3), strict=True)
    return _shared.labelled({name: triple[:2] for name, triple in triples if triple[2] > 0})


def _extent(annotation: dict[str, Any]) -> NDArray[np.float64] | None:
    x, y, width, height = np.array(annotation.get("bbox") or [0, 0, 0, 0], float)
    box = np.array([x, y, x + width, y + height])
    return box if min(width, height) >= 1 and np.isfinite(box).all() else None


def _box(joints: dict[str, Point], annotation: dict[str, Any]) -> NDArray[np.float64]:
    if (box := _shared.box_from_joints(joints)) is not None:
        return box
    points = np.array(list(joints.values()))
    x, y, width, height = np.array(annotation.get("bbox") or [*points.min(0), *np.ptp(points, axis=0)], float)
    if not np.isfinite([x, y, width, height]).all():
        raise ValueError(f"the box of annotation {annotation.get('id')} is not finite")
    return to_torso(np.array([x, y, x + max(width, 4), y + max(height, 6)]), "person")
