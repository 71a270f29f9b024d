"""One pose per labelled subject, gathered by running a model."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from slempose.io.images import read_image
from slempose.pose.boxes import overlaps
from slempose.pose.examples import Example
from slempose.pose.model import PoseModel
from slempose.pose.poses import Poses
from slempose.pose.skeleton import ARM_LIMBS
from slempose.runtime import map_parallel, progress

MIN_OVERLAP = 0.3
"""A detection is of a labelled subject if their torso boxes overlap this much. FLIC's boxes are noisy."""

Match = tuple[Poses, int] | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Predictions:
    """Row i belongs to example i. A subject that was not found has NaN throughout."""

    name: str
    names: tuple[str, ...]
    limb_names: tuple[str, ...]
    keypoints: NDArray[np.float64]  # (examples, joints, 2)
    confidence: NDArray[np.float64]  # (examples, joints)
    limbs: NDArray[np.float64]  # (examples, limbs, 2, 2)
    seconds: float | None = None
    """CPU time per subject, without reading the picture."""

    @classmethod
    def gather(
        cls,
        name: str,
        names: tuple[str, ...],
        limb_names: tuple[str, ...],
        matches: Sequence[Match],
        seconds: float | None = None,
    ) -> "Predictions":
        keypoints = np.full((len(matches), len(names), 2), np.nan)
        confidence = np.full((len(matches), len(names)), np.nan)
        limbs = np.full((len(matches), len(limb_names), 2, 2), np.nan)
        for row, match in enumerate(matches):
            if match is not None:
                poses, i = match
                keypoints[row], confidence[row] = poses.keypoints[i], poses.confidence[i]
                limbs[row] = poses.limbs[i]
        return cls(
            name=name,
            names=names,
            limb_names=limb_names,
            keypoints=keypoints,
            confidence=confidence,
            limbs=limbs,
            seconds=seconds,
        )

    @classmethod
    def from_joints(
        cls,
        name: str,
        names: tuple[str, ...],
        keypoints: NDArray[np.float64],
        confidence: NDArray[np.float64],
        seconds: float | None = None,
    ) -> "Predictions":
        """For tools that give joints only: the limbs are the lines between them."""
        limb_names = tuple(limb for limb, ends in ARM_LIMBS.items() if set(ends) <= set(names))
        ends = np.array([[names.index(joint) for joint in ARM_LIMBS[limb]] for limb in limb_names], int)
        return cls(
            name=name,
            names=names,
            limb_names=limb_names,
            keypoints=keypoints,
            confidence=confidence,
            limbs=keypoints[:, ends.reshape(-1, 2)],
            seconds=seconds,
        )


def by_picture(examples: Sequence[Example]) -> dict[tuple[Path, int | None], list[int]]:
    """The rows of the examples that share each picture or frame."""
    rows = defaultdict(list)
    for row, example in enumerate(examples):
        rows[example.image, example.frame].append(row)
    return rows


def assign(affinity: NDArray[np.float64], least: float) -> list[int | None]:
    """For each row a column of its own with at least that affinity, best pairs first."""
    columns: list[int | None] = [None] * len(affinity)
    for row, column in sorted(np.argwhere(affinity >= least).tolist(), key=lambda at: -affinity[*at]):
        if columns[row] is None and column not in columns:
            columns[row] = column
    return columns


def predict_examples(
    model: PoseModel, examples: Sequence[Example], *, name: str | None = None, detect: bool = False
) -> Predictions:
    """Run a model on the examples' boxes, or with `detect` on what its detector finds."""

    def predict(rows: list[int]) -> tuple[list[Match], float]:
        image = read_image(examples[rows[0]].image)
        boxes = np.array([examples[row].box for row in rows])
        started = time.thread_time()
        poses = model.predict(image) if detect else model.predict(image, boxes=boxes, box_kind="torso")
        spent = time.thread_time() - started
        found = assign(overlaps(boxes, poses.boxes), MIN_OVERLAP) if detect else range(len(rows))
        return [None if i is None else (poses, i) for i in found], spent

    name = name or model.method
    pictures = list(by_picture(examples).values())
    matches: list[Match] = [None] * len(examples)
    seconds = 0.0
    results = progress(map_parallel(predict, pictures), name, len(pictures))
    for rows, (found, spent) in zip(pictures, results, strict=True):
        seconds += spent
        for row, match in zip(rows, found, strict=True):
            matches[row] = match
    return Predictions.gather(name, model.skeleton.names, model.limb_names, matches, seconds / len(examples))
