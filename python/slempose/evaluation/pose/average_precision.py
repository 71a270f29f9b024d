"""COCO's keypoint AP, computed by pycocotools."""

import contextlib
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from slempose.datasets.pose.records import PictureKey, picture_key
from slempose.errors import needing_extra
from slempose.evaluation.pose.metrics import Floats, joints_named
from slempose.evaluation.pose.predictions import Found
from slempose.pose.examples import Example, Scene
from slempose.pose.skeleton import COCO_JOINTS

_FIGURES = ("AP", "AP50", "AP75", "AP_medium", "AP_large", "AR", "AR50", "AR75", "AR_medium", "AR_large")
_AREA_SHARE = 0.53  # of its box that a person covers: the usual estimate for labels without masks
_NOWHERE = -1e6


def average_precision(
    examples: Sequence[Example],
    scenes: Sequence[Scene],
    names: Sequence[str],
    found: Mapping[PictureKey, Found],
) -> dict[str, float]:
    """In percent. A figure for a size of person that the labels lack is left out."""
    with needing_extra("coco", "COCO's AP"):
        from pycocotools.coco import COCO
        from pycocotools.cocoeval import COCOeval
    pictures = dict.fromkeys([*map(picture_key, scenes), *map(picture_key, examples)])
    ids = {picture: number for number, picture in enumerate(pictures)}
    labels = [_label(ids[picture_key(e)], e.outline(), e.area, e.points(COCO_JOINTS)) for e in examples]
    # A pose that lies on a crowd, or on somebody without joints, is neither right nor wrong.
    labels += [
        _label(ids[picture_key(scene)], box, area, np.full((len(COCO_JOINTS), 2), np.nan))
        | {"iscrowd": crowd}
        for scene in scenes
        for box, area, crowd in scene.unjointed
    ]
    results = [
        _result(ids[picture], pose, score)
        for picture, (keypoints, scores) in found.items()
        for pose, score in zip(joints_named(COCO_JOINTS, names, keypoints), scores, strict=True)
        if picture in ids and np.isfinite(pose).any()
    ]

    def indexed(annotations: Sequence[dict[str, Any]]) -> COCO:
        coco = COCO()
        coco.dataset = {
            "images": [{"id": i} for i in ids.values()],
            "categories": [{"id": 1}],
            "annotations": [
                each | {"id": i, "category_id": 1} for i, each in enumerate(annotations, start=1)
            ],
        }
        coco.createIndex()
        return coco

    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(indexed(labels), indexed(results), "keypoints")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return {
        name: 100 * float(value) for name, value in zip(_FIGURES, evaluation.stats, strict=True) if value >= 0
    }


def _label(picture: int, box: Floats, area: float | None, points: Floats) -> dict[str, Any]:
    known, sides = np.isfinite(points).all(axis=1), box[2:] - box[:2]
    return {
        "image_id": picture,
        "bbox": [*box[:2], *sides],
        "area": area or _AREA_SHARE * sides.prod(),
        "keypoints": np.column_stack([np.nan_to_num(points), known]).ravel(),
        "num_keypoints": known.sum(),
        "iscrowd": False,
    }


def _result(picture: int, points: Floats, score: float) -> dict[str, Any]:
    keypoints = np.column_stack([np.nan_to_num(points, nan=_NOWHERE), np.ones(len(points))]).ravel()
    area = (np.nanmax(points, axis=0) - np.nanmin(points, axis=0)).prod()
    return {"image_id": picture, "keypoints": keypoints, "score": float(score), "area": area}
