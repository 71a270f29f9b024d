"""One pose per labelled subject, gathered by running a model."""

import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from slempose.errors import FormatError, InputError
from slempose.pose.boxes import overlaps
from slempose.pose.clips import clips_of, frames_of
from slempose.pose.examples import Example
from slempose.pose.model import PoseModel
from slempose.pose.pictures import Picture, pictures_of
from slempose.pose.poses import Poses
from slempose.pose.skeleton import ARM_LIMBS, UPPER_BODY
from slempose.pose.tracking import track
from slempose.runtime import map_parallel, progress

MIN_OVERLAP = 0.3
"""A detection is of a labelled subject if their torso boxes overlap this much. FLIC's boxes are noisy."""

_SAME_PERSON = 0.15  # The mean distance between two records' joints, in torso sizes.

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
    """CPU time per subject, without reading a still picture, but with decoding a video."""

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
        keypoints: NDArray[np.float64],
        confidence: NDArray[np.float64],
        seconds: float | None = None,
    ) -> "Predictions":
        """Another tool's joints, in the order of `UPPER_BODY`. Limbs are the lines between them.

        Such tools may know a back view when they see one, so FLIC's exchange of arms is applied.
        """
        names = UPPER_BODY.names
        ends = [[names.index(joint) for joint in joints] for joints in ARM_LIMBS.values()]
        predictions = cls(
            name=name,
            names=names,
            limb_names=tuple(ARM_LIMBS),
            keypoints=keypoints,
            confidence=confidence,
            limbs=keypoints[:, ends],
            seconds=seconds,
        )
        return predictions.facing_camera(("shoulder", "elbow", "wrist"))

    def facing_camera(self, kinds: Sequence[str]) -> "Predictions":
        """With sides exchanged wherever the left joints of all these kinds are on the image's left."""
        left, right = (
            self.keypoints[:, [self.names.index(f"{side}_{kind}") for kind in kinds], 0]
            for side in ("left", "right")
        )
        turned = (left < right).all(axis=1)

        def exchanged(values: NDArray[np.float64], names: tuple[str, ...]) -> NDArray[np.float64]:
            result = values.copy()
            order = [names.index(_opposite(name) if _opposite(name) in names else name) for name in names]
            result[turned] = values[turned][:, order]
            return result

        return replace(
            self,
            keypoints=exchanged(self.keypoints, self.names),
            confidence=exchanged(self.confidence, self.names),
            limbs=exchanged(self.limbs, self.limb_names),
        )


def _opposite(name: str) -> str:
    side, joiner, kind = name.partition("_")
    return {"left": "right", "right": "left"}.get(side, side) + joiner + kind


def _assign(affinity: NDArray[np.float64], least: float) -> list[int | None]:
    """For each row a column of its own with at least that affinity, best pairs first."""
    columns: list[int | None] = [None] * len(affinity)
    for row, column in sorted(np.argwhere(affinity >= least).tolist(), key=lambda at: -affinity[*at]):
        if columns[row] is None and column not in columns:
            columns[row] = column
    return columns


def assign_subjects(
    subjects: Sequence[Example], affinity: NDArray[np.float64], least: float
) -> list[int | None]:
    """As `_assign`, but records of one person may share a column: FLIC lists some people with two boxes."""
    columns = _assign(affinity, least)
    for row, other in itertools.permutations(range(len(subjects)), 2):
        column = columns[other]
        may_share = columns[row] is None and column is not None and affinity[row, column] >= least
        if may_share and _same_person(subjects[row], subjects[other]):
            columns[row] = column
    return columns


def _same_person(first: Example, second: Example) -> bool:
    names = [name for name in first.joints if name in second.joints]
    gaps = np.linalg.norm(first.points(names) - second.points(names), axis=1)
    return bool(names and gaps.mean() <= _SAME_PERSON * first.size(UPPER_BODY.size_joints))


def predict_examples(
    model: PoseModel,
    examples: Sequence[Example],
    *,
    name: str | None = None,
    detect: bool = False,
    smooth: int = 0,
    per_frame: bool = False,
) -> Predictions:
    """Run a model on the examples' boxes, or with `detect` on what its detector finds.

    Labelled video goes through `track`, unless `per_frame` asks for each frame as a still.
    """
    name = name or model.method
    clips = [] if per_frame else [rows for rows in clips_of(examples) if len(rows) > 1]
    stills = sorted(set(range(len(examples))).difference(*clips))
    given = model.boxes_of(examples) or []
    detect = detect or not given

    def matched(rows: Sequence[int], poses: Poses) -> dict[int, Match]:
        whole = model.box_kind == "subject"  # Such a model finds one subject, who counts wherever it is.
        boxes = np.array([examples[row].outline() if whole else examples[row].box for row in rows])
        least = 0.0 if whole else MIN_OVERLAP
        subjects = [examples[row] for row in rows]
        found = assign_subjects(subjects, overlaps(boxes, poses.boxes), least) if detect else range(len(rows))
        return {row: None if i is None else (poses, i) for row, i in zip(rows, found, strict=True)}

    def predict_still(picture: Picture) -> tuple[dict[int, Match], float]:
        image, rows = picture.read(), [stills[row] for row in picture.rows]
        boxes = None if detect else np.array([given[row] for row in rows])
        started = time.thread_time()
        with _naming(examples[rows[0]]):
            poses = model.predict(image, boxes=boxes)
        return matched(rows, poses), time.thread_time() - started

    def predict_clip(rows: list[int]) -> tuple[dict[int, Match], float]:
        clip = [examples[row] for row in rows]
        boxes = None if detect else [[given[row]] for row in rows]
        started = time.process_time()
        with _naming(clip[0]):
            results = list(track(frames_of(clip), model=model, boxes=boxes, smooth=smooth))
        found = {row: matched([row], poses)[row] for row, poses in zip(rows, results, strict=True)}
        return found, time.process_time() - started

    matches: dict[int, Match] = {}
    seconds = 0.0
    outcomes = itertools.chain(
        map_parallel(predict_still, pictures_of([examples[row] for row in stills])), map(predict_clip, clips)
    )
    pictures = len({(examples[row].image, examples[row].frame) for row in stills})
    for found, spent in progress(outcomes, name, pictures + len(clips)):
        matches |= found
        seconds += spent
    in_order = [matches[row] for row in range(len(examples))]
    return Predictions.gather(name, model.skeleton.names, model.limb_names, in_order, seconds / len(examples))


@contextmanager
def _naming(example: Example) -> Iterator[None]:
    try:
        yield
    except FormatError:
        raise
    except InputError as error:
        raise InputError(f"{example.image}: {error}") from error
