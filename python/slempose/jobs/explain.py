"""Writing the pictures that explain a prediction."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from slempose.datasets import read_pose_dataset
from slempose.io.atomic import PathLike
from slempose.io.images import Rgb, write_image
from slempose.pose.boxes import overlaps
from slempose.pose.examples import Example
from slempose.pose.explanation import Explanation
from slempose.pose.model import PoseModel
from slempose.pose.poses import Poses

_LEAST_OVERLAP = 0.3


def labels_by_picture(dataset: PathLike) -> dict[Path, list[Example]]:
    """A data set's examples, by the resolved path of their picture."""
    labelled, found = read_pose_dataset(dataset), defaultdict(list)
    for example in dict.fromkeys([*labelled.train, *labelled.test]):
        found[example.image.resolve()].append(example)
    return dict(found)


def write_explanations(
    stem: Path, model: PoseModel, image: Rgb, poses: Poses, labelled: Sequence[Example] = ()
) -> None:
    """Writes `STEM-SUBJECT-KIND.png` for each subject, with its true pose if that is `labelled`."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    true_boxes = np.array([each.outline() if model.box_kind == "subject" else each.box for each in labelled])
    for subject, box in enumerate(poses.boxes):
        shared = overlaps(box[None], true_boxes.reshape(-1, 4))[0]
        truth = labelled[shared.argmax()] if (shared >= _LEAST_OVERLAP).any() else None
        explanation = Explanation.of(image, poses.select(subject), model.workings(image, box))
        for kind, picture in explanation.draw(truth=truth).items():
            write_image(f"{stem}-{subject}-{kind}.png", picture)
