"""From labelled pictures, as the labelling tools' files list them, to a data set."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from slempose.datasets.pose import geometry
from slempose.errors import FormatError, SlemposeWarning
from slempose.io.video import is_video
from slempose.pose.boxes import bounds, to_torso
from slempose.pose.examples import Example, Labelling, Point, PoseDataset, Scene, Unjointed
from slempose.pose.joint_names import ARM_JOINTS
from slempose.pose.skeleton import COCO_JOINTS

_UPRIGHT_SHARE = 0.75
_LABELLED_SHARE = 0.4  # COCO and PASCAL VOC show people in about half of their pictures.
_WORDS_FOR_PEOPLE = {"", "person", "persons", "people", "human", "humans", "pedestrian"}

PictureKey = tuple[Path, int | None]


def picture_key(labelled: "Example | Scene | Record") -> PictureKey:
    """What tells one picture or frame from another."""
    return labelled.image, labelled.frame if is_video(labelled.image) else None


@dataclass(frozen=True, kw_only=True, eq=False)
class Annotation:
    """One subject, with its own left and right."""

    joints: Mapping[str, Point]
    hidden: frozenset[str] = frozenset()
    extent: NDArray[np.float64] | None = None
    area: float | None = None
    track_id: int | None = None

    def outline(self) -> NDArray[np.float64]:
        return bounds(np.array([*self.joints.values()])) if self.extent is None else self.extent


@dataclass(kw_only=True, eq=False)
class Record:
    """One entry of a label file: a picture or frame, and all that is labelled in it."""

    origin: str
    """Where it stands, for messages."""
    image: Path
    group: str
    frame: int | None = None
    image_id: int | str | None = None
    subjects: list[Annotation] = field(default_factory=list)
    unjointed: list[Unjointed] = field(default_factory=list)
    complete: bool = True


_Side = dict[PictureKey, Record]


def dataset_of(
    name: str,
    train: Iterable[Record],
    test: Iterable[Record],
    *,
    names: Sequence[str],
    links: Iterable[tuple[str, str]] = (),
    mirror_pairs: tuple[tuple[str, str], ...] | None = None,
    may_be_people: bool = True,
) -> PoseDataset:
    """If either side is empty, every picture is on both."""
    learnt, held_out = _apart(_each_once(train), _each_once(test))
    people = may_be_people and set(names) >= ARM_JOINTS
    upright = people and _are_upright([*learnt.values(), *held_out.values()])

    def examples(side: _Side) -> list[Example]:
        return [
            _example(record, each, people, upright) for record in side.values() for each in record.subjects
        ]

    train_examples = examples(learnt or held_out)
    return PoseDataset(
        name=name,
        train=train_examples,
        test=examples(held_out) if learnt and held_out else train_examples,
        scenes=_trusted([*map(_scene, (learnt or held_out).values())]),
        test_scenes=[*map(_scene, (held_out or learnt).values())],
        labelling=Labelling(
            names=tuple(names),
            links=tuple(dict.fromkeys(links)),
            upright_people=upright,
            mirror_pairs=mirror_pairs,
        ),
        sides="shoulders" if upright else "own",
    )


def default_names(count: int, category: str) -> tuple[str, ...]:
    """For joints that a file does not name. Some animal data sets have 17 too, in another order."""
    if count == len(COCO_JOINTS) and category.strip().lower() in _WORDS_FOR_PEOPLE:
        return COCO_JOINTS
    return tuple(f"joint_{number}" for number in range(1, count + 1))


def flagged(names: Sequence[str], triples: NDArray[np.float64]) -> tuple[dict[str, Point], frozenset[str]]:
    """The joints and the hidden ones, from rows of x, y and COCO's flag: 0 unlabelled, 1 hidden, 2 seen."""
    rows = dict(zip(names, triples.tolist(), strict=True))
    joints = geometry.labelled({name: row[:2] for name, row in rows.items() if row[2] > 0})
    return joints, frozenset(name for name in joints if rows[name][2] == 1)


def _each_once(records: Iterable[Record]) -> _Side:
    """Merged files repeat pictures. That is harmless only if the labels agree, or one entry has none."""
    kept: _Side = {}
    for record in records:
        first = kept.setdefault(picture_key(record), record)
        if record.frame != first.frame and (record.subjects or first.subjects):
            raise FormatError(
                f"{record.origin} is one of several pages of {record.image}; give each its own file"
            )
        if not first.subjects:
            kept[picture_key(record)] = record if record.subjects else first
        elif record.subjects and _poses(record) != _poses(first):
            raise FormatError(
                f"{record.image} has two different sets of labels, at {first.origin} and at {record.origin}; "
                "delete one, or give each picture a name of its own"
            )
    return kept


def _poses(record: Record) -> list[list[tuple[str, Point]]]:
    return sorted(sorted(subject.joints.items()) for subject in record.subjects)


def _apart(train: _Side, test: _Side) -> tuple[_Side, _Side]:
    """No picture on both sides. A split's file often lists the other's pictures too, without their labels."""
    labelled = {key for key, record in train.items() if record.subjects}
    test = {key: record for key, record in test.items() if record.subjects or key not in labelled}
    if shared := [key for key in test if key in labelled]:
        some = f"{shared[0][0]} and {len(shared) - 1} more"
        message = f"test pictures are also in a training file, {some}; training leaves them out"
        warnings.warn(message, SlemposeWarning, stacklevel=2)
    return {key: record for key, record in train.items() if key not in test}, test


def _are_upright(records: Iterable[Record]) -> bool:
    """With most torsos within 45 degrees of standing."""
    poses = (subject.joints for record in records for subject in record.subjects)
    ends = ((geometry.midpoint(each, "shoulder"), geometry.midpoint(each, "hip")) for each in poses)
    standing = [hips[1] - neck[1] > abs(hips[0] - neck[0]) for neck, hips in ends if neck and hips]
    return sum(standing) >= _UPRIGHT_SHARE * len(standing)


def _example(record: Record, subject: Annotation, people: bool, upright: bool) -> Example:
    joints = geometry.sided_by_position(dict(subject.joints)) if upright else subject.joints
    return Example(
        image=record.image,
        box=_torso_box(subject) if people else subject.outline(),
        joints=joints,
        true_sides=subject.joints if people else None,
        extent=subject.extent,
        area=subject.area,
        hidden=subject.hidden,
        sticks=geometry.sticks_between(joints) if people else {},
        group=record.group,
        frame=record.frame,
        track_id=subject.track_id,
        image_id=record.image_id,
    )


def _torso_box(subject: Annotation) -> NDArray[np.float64]:
    if (box := geometry.box_from_joints(subject.joints)) is not None:
        return box
    box = subject.outline()
    return to_torso(np.concatenate([box[:2], np.maximum(box[2:], np.add(box[:2], (4, 6)))]), "person")


def _trusted(scenes: list[Scene]) -> list[Scene]:
    """For training. Tools export every frame of a task, so if most are empty, those are not labelled yet."""
    shown = [scene for scene in scenes if len(scene.extents) or scene.unjointed]
    if len(shown) < _LABELLED_SHARE * len(scenes):
        return shown
    return [scene for scene in scenes if len(scene.extents) or scene.image.exists()]


def _scene(record: Record) -> Scene:
    boxes = [each.outline() for each in record.subjects] + [u.box for u in record.unjointed if not u.crowd]
    return Scene(
        image=record.image,
        extents=np.reshape(boxes, (-1, 4)),
        complete=record.complete and not any(each.crowd for each in record.unjointed),
        unjointed=tuple(record.unjointed),
        frame=record.frame,
        image_id=record.image_id,
    )
