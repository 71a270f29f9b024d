"""Another tool's predictions, in COCO's format, matched to a data set's subjects."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.datasets.pose._shared import expecting
from slempose.errors import FormatError
from slempose.evaluation.pose.predictions import Predictions, assign_subjects
from slempose.export.coco import picture_keys
from slempose.io.atomic import PathLike
from slempose.io.text import read_json
from slempose.io.video import is_video
from slempose.pose.examples import Example, PoseDataset
from slempose.pose.skeleton import COCO_JOINTS, UPPER_BODY

Pose = NDArray[np.float64]  # (joints, 3): x, y, confidence
_Picture = tuple[Path, int | None]

_MAX_DISTANCE = 1.0


def read_coco_results(path: PathLike, dataset: PoseDataset) -> Predictions:
    """From a list of results, or a whole COCO file. Of upright people, only nose and arms are scored.

    Each subject gets the prediction that is nearest its box.
    """
    examples, people = dataset.test, dataset.labelling.upright_people
    listed = dataset.labelling.names or COCO_JOINTS
    scored, distance = (UPPER_BODY.names, _from_torso) if people else (listed, _from_outline)
    rows: dict[_Picture, list[int]] = defaultdict(list)
    for row, example in enumerate(examples):
        rows[example.image, example.frame if is_video(example.image) else None].append(row)
    known: dict[Hashable, set[_Picture]] = defaultdict(set)
    for picture, (first, *_) in rows.items():
        for key in (*picture_keys(picture[0].as_posix(), picture[1]), str(examples[first].image_id)):
            known[key].add(picture)
    predicted: dict[_Picture, list[Pose]] = defaultdict(list)
    unknown = None
    with expecting(Path(path), "COCO keypoint results"):
        for image, pose in _poses(read_json(path), listed, scored):
            keys: list[Hashable] = [
                *picture_keys(str(image.get("file_name", image["id"])), image.get("frame"))
            ]
            if "file_name" not in image:  # The id may be the data set's own, or a name.
                keys.insert(0, str(image["id"]))
            pictures = next((known[key] for key in keys if key in known), ())
            if len(pictures) > 1:
                raise ValueError(f"{image} fits several pictures; name it with its folder")
            unknown = unknown if pictures else image.get("file_name", image["id"])
            for picture in pictures:
                predicted[picture].append(pose)
    if unknown is not None and not predicted:
        raise FormatError(f"{path} is about no picture of the test set, but about {unknown!r} and the like")
    chosen = np.full((len(examples), len(scored), 3), np.nan)
    for picture, poses in predicted.items():
        distances = np.array([[distance(examples[row], pose) for pose in poses] for row in rows[picture]])
        columns = assign_subjects([examples[row] for row in rows[picture]], -distances, -_MAX_DISTANCE)
        for row, column in zip(rows[picture], columns, strict=True):
            if column is not None:
                chosen[row] = poses[column]
    keypoints, confidence = chosen[..., :2], chosen[..., 2]
    if people:
        return Predictions.from_joints(str(path), keypoints, confidence)
    no_limbs = np.empty((len(examples), 0, 2, 2))
    return Predictions(
        name=str(path),
        names=scored,
        limb_names=(),
        keypoints=keypoints,
        confidence=confidence,
        limbs=no_limbs,
    )


def _poses(
    content: Any, listed: Sequence[str], scored: Sequence[str]
) -> Iterator[tuple[dict[str, Any], Pose]]:
    """Each pose with its picture's entry. Unless the file names its joints, they are the `listed` ones."""
    whole = {"annotations": content} if isinstance(content, list) else content
    images = {image["id"]: image for image in whole.get("images", [])}
    names = {category["id"]: category.get("keypoints") for category in whole.get("categories", [])}
    for entry in whole["annotations"]:
        values = np.array(entry["keypoints"], np.float64)
        has_coco_slots = values.size == 3 * len(COCO_JOINTS) and set(listed) < set(COCO_JOINTS)
        joints = names.get(entry.get("category_id")) or (COCO_JOINTS if has_coco_slots else listed)
        if values.size != 3 * len(joints):
            raise ValueError(f"a prediction has {values.size} values for {len(joints)} joints")
        triples = values.reshape(-1, 3)
        absent = ~triples.any(axis=1) | ~np.isfinite(triples).all(axis=1)
        if "keypoint_scores" in entry:
            triples[:, 2] = entry["keypoint_scores"]
        elif (triples[:, 2] % 1 == 0).all():  # COCO's flags, not confidences
            triples[:, 2] = np.nan
        triples[absent] = np.nan
        by_name = dict(zip(joints, triples, strict=True))
        pose = np.array([by_name.get(name, np.full(3, np.nan)) for name in scored])
        identity, own = entry["image_id"], {key: entry[key] for key in ("file_name", "frame") if key in entry}
        yield images.get(identity, {"id": identity} | own), pose


def _from_outline(example: Example, pose: Pose) -> float:
    """From the middle of the subject's box to that of the pose's, in diagonals of the former."""
    if not len(points := pose[np.isfinite(pose[:, :2]).all(axis=1), :2]):
        return np.inf
    low, high = example.outline().reshape(2, 2)
    apart = (points.min(axis=0) + points.max(axis=0) - low - high) / 2
    return float(np.linalg.norm(apart) / np.linalg.norm(high - low).clip(1))


def _from_torso(example: Example, pose: Pose) -> float:
    """From the top of the torso box to the pose's shoulders, in widths of the box."""
    box = example.box
    shoulders = pose[[UPPER_BODY.names.index(f"{side}_shoulder") for side in ("left", "right")], :2]
    if not len(shoulders := shoulders[np.isfinite(shoulders).all(axis=1)]):
        return np.inf
    neck = (box[0] + box[2]) / 2, box[1]
    return float(np.linalg.norm(shoulders.mean(axis=0) - neck) / (box[2] - box[0]))
