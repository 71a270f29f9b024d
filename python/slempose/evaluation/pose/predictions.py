"""One pose per labelled subject, gathered by running a model."""

import itertools
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from slempose.datasets.pose.records import PictureKey, picture_key
from slempose.errors import FormatError, InputError
from slempose.evaluation.pose.matching import match_by_boxes, match_by_joints
from slempose.evaluation.pose.metrics import Floats
from slempose.pose.clips import clips_of, frames_of
from slempose.pose.examples import Example, Scene, Sides
from slempose.pose.joint_names import ARM_JOINTS, ARM_KINDS, mirror_order
from slempose.pose.model import PoseModel
from slempose.pose.pictures import Picture, pictures_of
from slempose.pose.poses import Poses
from slempose.pose.skeleton import ARM_LIMBS, UPPER_BODY
from slempose.pose.tracking import track
from slempose.runtime import map_parallel, progress

Match = tuple[Poses, int] | None


class Found(NamedTuple):
    """All the poses in one picture, whether or not they are of a labelled subject."""

    keypoints: NDArray[np.float64]  # (poses, joints, 2)
    scores: NDArray[np.float64]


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
    knows_sides: bool = False
    """True for the subject's own left and right. The classical methods take everybody to face the camera."""
    found: Mapping[PictureKey, Found] | None = None
    """None if the subjects' boxes were given."""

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
        *,
        names: tuple[str, ...] = UPPER_BODY.names,
        found: Mapping[PictureKey, Found] | None = None,
    ) -> "Predictions":
        """Another tool's joints. A person's limbs are the lines between them."""
        limbs = ARM_LIMBS if set(names) >= ARM_JOINTS else {}
        ends = np.array([[names.index(joint) for joint in joints] for joints in limbs.values()], int)
        return cls(
            name=name,
            names=names,
            limb_names=tuple(limbs),
            keypoints=keypoints,
            confidence=confidence,
            limbs=keypoints[:, ends.reshape(-1, 2)],
            seconds=seconds,
            knows_sides=True,
            found=found,
        )

    def sided_by(self, rule: Sides) -> "Predictions":
        """With the sides of people who face away renamed, as a data set renames them in its labels."""
        if rule == "own" or not set(self.names) >= ARM_JOINTS:
            return self
        deciding = ARM_KINDS if rule == "arms" else ["shoulder"]
        left, right = (
            [self.names.index(f"{side}_{kind}") for kind in deciding] for side in ("left", "right")
        )
        kinds = (*ARM_KINDS, "upper_arm", "forearm") if rule == "arms" else None

        def exchanged(values: Floats, names: Sequence[str], keypoints: Floats) -> Floats:
            turned = (keypoints[:, left, 0] < keypoints[:, right, 0]).all(axis=1)
            result = values.copy()
            result[turned] = values[turned][:, mirror_order(names, kinds)]
            return result

        found = self.found and {
            picture: Found(exchanged(keypoints, self.names, keypoints), scores)
            for picture, (keypoints, scores) in self.found.items()
        }
        return replace(
            self,
            keypoints=exchanged(self.keypoints, self.names, self.keypoints),
            confidence=exchanged(self.confidence, self.names, self.keypoints),
            limbs=exchanged(self.limbs, self.limb_names, self.keypoints),
            found=found,
        )


def rows_by_picture(examples: Sequence[Example]) -> dict[PictureKey, list[int]]:
    rows = defaultdict(list)
    for row, example in enumerate(examples):
        rows[picture_key(example)].append(row)
    return rows


def predict_examples(
    model: PoseModel,
    examples: Sequence[Example],
    *,
    name: str | None = None,
    scenes: Sequence[Scene] = (),
    detect: bool = False,
    smooth: int = 0,
) -> Predictions:
    """Run a model on the examples' boxes or, with `detect`, on whole pictures and on the other `scenes` too.

    Labelled video goes through `track`.
    """
    given = _boxes_of(model, examples)
    detect = detect or not given
    names, in_picture = model.skeleton.names, rows_by_picture(examples)
    clips = [rows for rows in clips_of(examples) if len(rows) > 1]
    stills = sorted(set(range(len(examples))).difference(*clips))
    empty = [scene for scene in scenes if detect and picture_key(scene) not in in_picture]
    shown: list[Any] = [*(examples[row] for row in stills), *empty]
    matches: dict[int, Match] = {}
    found: dict[PictureKey, Found] = {}

    def keep(picture: PictureKey, rows: Sequence[int], poses: Poses) -> None:
        if not detect:
            matches.update((row, (poses, i)) for i, row in enumerate(rows))
            return
        found[picture] = Found(poses.keypoints, poses.scores)
        everyone = in_picture.get(picture, [])
        subjects = [examples[row] for row in everyone]
        if scenes or model.box_kind == "subject":
            alone = model.box_kind == "subject" and len(subjects) == 1
            columns = match_by_joints(subjects, names, *found[picture], anywhere=alone)
        else:
            columns = match_by_boxes(subjects, poses.boxes)
        pairs = zip(everyone, columns, strict=True)
        matches.update((row, None if i is None else (poses, i)) for row, i in pairs if row in rows)

    def predict_still(picture: Picture) -> float:
        image, first = picture.read(), shown[picture.rows[0]]
        rows = [stills[row] for row in picture.rows if row < len(stills)]
        boxes = None if detect else np.array([given[row] for row in rows])
        started = time.thread_time()
        with _naming(first.image):
            poses = model.predict(image, boxes=boxes)
        spent = time.thread_time() - started
        keep(picture_key(first), rows, poses)
        return spent

    def predict_clip(rows: list[int]) -> float:
        clip = [examples[row] for row in rows]
        boxes = None if detect else [[given[row]] for row in rows]
        started = time.process_time()
        with _naming(clip[0].image):
            results = list(track(frames_of(clip), model=model, boxes=boxes, smooth=smooth))
        spent = time.process_time() - started
        for row, poses in zip(rows, results, strict=True):
            keep(picture_key(examples[row]), [row], poses)
        return spent

    name = name or model.method
    times = itertools.chain(map_parallel(predict_still, pictures_of(shown)), map(predict_clip, clips))
    seconds = sum(progress(times, name, len({*map(picture_key, shown)}) + len(clips)))
    in_order = [matches[row] for row in range(len(examples))]
    predictions = Predictions.gather(name, names, model.limb_names, in_order, seconds / len(examples))
    return replace(predictions, knows_sides=model.own_sides, found=found if detect else None)


@contextmanager
def _naming(picture: Path) -> Iterator[None]:
    try:
        yield
    except FormatError:
        raise
    except InputError as error:
        raise InputError(f"{picture}: {error}") from error


def _boxes_of(model: PoseModel, examples: Sequence[Example]) -> list[NDArray[np.float64]]:
    """The data set's boxes of the model's kind; none if the model is to find each picture's one subject.

    Where subjects share a picture, or only some have a box, the labels' bounds stand in.
    """
    if model.box_kind != "subject":
        return [example.box for example in examples]
    alone = len({picture_key(example) for example in examples}) == len(examples)
    return (
        []
        if alone and all(each.extent is None for each in examples)
        else [each.outline() for each in examples]
    )
