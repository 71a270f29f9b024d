"""Writing the pictures that explain a prediction."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from slempose.datasets import read_pose_dataset
from slempose.io.atomic import PathLike
from slempose.io.images import write_image
from slempose.pose.examples import Example
from slempose.pose.explanation import Explanation

_FURTHEST = 0.6  # In halves of the labelled subject's span.


def labels_by_picture(dataset: PathLike) -> dict[Path, list[Example]]:
    """A data set's examples, by the resolved path of their picture."""
    labelled, found = read_pose_dataset(dataset), defaultdict(list)
    for example in dict.fromkeys([*labelled.train, *labelled.test]):
        found[example.image.resolve()].append(example)
    return dict(found)


def draw_explanations(
    stem: Path, explanations: Sequence[Explanation], labelled: Sequence[Example] = ()
) -> None:
    """Writes `STEM-SUBJECT-KIND.png` for each subject, with its true pose if that is `labelled`."""
    for subject, explanation in enumerate(explanations):
        for kind, picture in explanation.draw(truth=_truth_of(explanation, labelled)).items():
            write_image(f"{stem}-{subject}-{kind}.png", picture)


def _truth_of(explanation: Explanation, labelled: Sequence[Example]) -> Example | None:
    """The example whose joints lie nearest, unless they are so far that it is somebody else."""
    pose = explanation.pose

    def gap(example: Example) -> float:
        misses = np.linalg.norm(explanation.sided(example).points(pose.names) - pose.keypoints[0], axis=1)
        return np.inf if np.isnan(misses).all() else float(np.nanmedian(misses))

    nearest = min(labelled, key=gap, default=None)
    return nearest if nearest and gap(nearest) < _FURTHEST * nearest.size(None) else None
