"""Other tools' predictions: COCO results, and the files of MMPose, YOLO, DeepLabCut, SLEAP and slempose."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.datasets.pose import yolo
from slempose.datasets.pose.reading import expecting, label_files
from slempose.errors import FormatError
from slempose.export import stream_poses
from slempose.io.text import read_json
from slempose.pose.joint_names import standard_names
from slempose.pose.skeleton import COCO_JOINTS

_ENDINGS = (".json", ".txt", ".csv", ".h5", ".slp", ".jsonl")
_STARTING_AS_COCO = (len(COCO_JOINTS), 23, 26, 133)  # The others add feet, Halpe's joints, or face and hands.


@dataclass(frozen=True, kw_only=True, eq=False)
class PredictedPose:
    picture: str
    """A name, with or without folders and ending. Empty for a video that the file does not name."""
    may_be_id: bool = False
    """True if `picture` may instead be an id from the labels."""
    frame: int | None = None
    joints: Mapping[str, Sequence[float]]
    """Those that have an estimate: x, y and a confidence, which may be NaN."""
    score: float | None = None
    in_shares: bool = False
    """True if positions are shares of the picture's sides, not pixels."""


def holds_predictions(path: Path) -> bool:
    return path.suffix.lower() in _ENDINGS or path.is_dir()


def read_predicted(path: Path, labelled: Sequence[str]) -> list[PredictedPose]:
    """From a file, or a folder with a file for each picture. Joints without names are the `labelled` ones."""
    files = label_files(
        path, ["labels/[!.]*.txt", "predictions/[!.]*.json", *(f"[!.]*{e}" for e in _ENDINGS)]
    )
    if not files:
        raise FormatError(f"{path} holds no predictions")
    readers = {".json": _from_json, ".txt": _from_yolo}
    poses: list[PredictedPose] = []
    for file in files:
        with expecting(file, "predicted poses"):
            poses += readers.get(file.suffix.lower(), _from_poses)(file, labelled)
    return poses


def _from_json(path: Path, labelled: Sequence[str]) -> Iterator[PredictedPose]:
    content = read_json(path)
    if isinstance(content, dict) and "instance_info" in content:  # MMPose's demos, which count frames from 1
        names = [*content.get("meta_info", {}).get("keypoint_id2name", {}).values()]
        return _from_mmpose(content["instance_info"], path.stem.removeprefix("results_"), names, labelled, 1)
    if isinstance(content, list) and any("instances" in each or _is_mmpose(each) for each in content[:1]):
        return _from_mmpose(content, path.stem, None, labelled, 0)
    if isinstance(content, list) and any("subjects" in each for each in content[:1]):
        return _from_poses(path, labelled)
    return _from_coco({"annotations": content} if isinstance(content, list) else content, labelled)


def _is_mmpose(entry: Mapping[str, Any]) -> bool:
    return "keypoint_scores" in entry and not entry.keys() & {"image_id", "file_name"}


def _from_coco(content: Mapping[str, Any], labelled: Sequence[str]) -> Iterator[PredictedPose]:
    images = {image["id"]: image for image in content.get("images", [])}
    names = {category["id"]: category.get("keypoints") for category in content.get("categories", [])}
    for entry in content["annotations"]:
        image = images.get(entry.get("image_id"), entry)
        name = image.get("file_name") or entry["image_id"]
        yield PredictedPose(
            picture=str(int(name) if isinstance(name, float) and name.is_integer() else name),
            may_be_id=not image.get("file_name"),
            frame=image.get("frame", image.get("frame_id")),
            joints=_named(_triples(entry), names.get(entry.get("category_id")), labelled),
            score=None if entry.get("score") is None else float(entry["score"]),
        )


def _from_mmpose(
    entries: Sequence[Any], picture: str, names: Sequence[str] | None, labelled: Sequence[str], first: int
) -> Iterator[PredictedPose]:
    for entry in entries:
        frame = int(entry["frame_id"]) - first if "instances" in entry else None
        for instance in entry.get("instances", [entry]):
            triples = _triples(instance)
            # As in MMPose's own evaluation.
            score = float(instance.get("bbox_score", 1) * triples[:, 2].mean())
            yield PredictedPose(
                picture=picture, frame=frame, joints=_named(triples, names, labelled), score=score
            )


def _from_yolo(path: Path, labelled: Sequence[str]) -> Iterator[PredictedPose]:
    for row in yolo.subject_rows(path):
        count = (len(row.fields) - 5) // 3
        width = 2 if len(labelled) != count and len(row.fields) - 5 - 2 * len(labelled) in (0, 1) else 3
        _, points, score = yolo.split_row(row, len(labelled) if width == 2 else count, width)
        joints = _named(_triples({"keypoints": points}), None, labelled)
        yield PredictedPose(picture=path.stem, joints=joints, score=score, in_shares=True)


def _from_poses(path: Path, labelled: Sequence[str]) -> Iterator[PredictedPose]:
    """Whatever `read_poses` reads. DeepLabCut names the table of a video after that video."""
    video = path.stem.partition("DLC")[0] if "DLC" in path.stem else ""
    for poses in stream_poses(path):
        for triples, score in zip(np.dstack([poses.keypoints, poses.confidence]), poses.scores, strict=True):
            joints = _named(triples, poses.names, labelled)
            yield PredictedPose(picture=poses.source or video, frame=poses.frame, joints=joints, score=score)


def _triples(entry: Mapping[str, Any]) -> NDArray[np.float64]:
    """Rows of x, y and confidence. Three zeros mean no estimate, and become NaN."""
    values = np.array(entry["keypoints"], np.float64)
    scores = np.array(entry.get("keypoint_scores", []), np.float64).ravel()
    if values.shape[-1] == 2 or (len(scores) and values.size == 2 * len(scores)):
        points = values.reshape(-1, 2)
        return np.column_stack([points, scores if len(scores) else np.full(len(points), np.nan)])
    if values.size % 3:
        raise ValueError(f"a prediction has {values.size} values, not three for each joint")
    triples = values.reshape(-1, 3)
    absent = ~triples.any(axis=1)
    if len(scores):
        triples[:, 2] = scores
    elif (triples[:, 2] % 1 == 0).all():  # COCO's flags, not confidences
        triples[:, 2] = np.nan
    triples[absent] = np.nan
    return triples


def _named(
    triples: NDArray[np.float64], given: Sequence[str] | None, labelled: Sequence[str]
) -> dict[str, Sequence[float]]:
    if given:
        names = given if set(given) <= set(labelled) else standard_names(given)
    elif (
        len(triples) != len(labelled) and len(triples) in _STARTING_AS_COCO and set(labelled) & {*COCO_JOINTS}
    ):
        names, triples = COCO_JOINTS, triples[: len(COCO_JOINTS)]
    else:
        names = labelled
    if len(triples) != len(names):
        raise ValueError(f"a prediction has {3 * len(triples)} values for {len(names)} joints")
    return {name: row for name, row in zip(names, triples, strict=True) if np.isfinite(row[:2]).all()}
