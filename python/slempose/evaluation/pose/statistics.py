"""What a pose data set holds: counts, where its joints lie, and its average image."""

import itertools
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.datasets.pose import as_pose_dataset
from slempose.errors import SlemposeWarning
from slempose.evaluation.figures import figure_file, literal
from slempose.io.atomic import PathLike
from slempose.io.images import Rgb, write_image
from slempose.pose.boxes import squared
from slempose.pose.crop import CropRegion
from slempose.pose.examples import Example, PoseDataset
from slempose.pose.joint_names import ARM_KINDS, kind_of
from slempose.pose.pictures import Picture, pictures_of
from slempose.runtime import map_parallel, progress

_TORSO_FRAMING = CropRegion(half_width=2.8, above=1.4, below=2.8)
_SUBJECT_FRAMING = CropRegion(half_width=0.8, above=0.1, below=1.1)
_SIZE = (320, 240)
_COLOURS = ("#009E73", "#0072B2", "#D55E00")
_MOST_KINDS = 8


def count_labels(dataset: PoseDataset | PathLike) -> dict[str, dict[str, Any]]:
    """For "train" and "test": subjects, pictures, groups, and how often each joint is labelled."""

    def count(examples: Sequence[Example]) -> dict[str, Any]:
        pictures = {(example.image, example.frame) for example in examples}
        return {
            "subjects": len(examples),
            "pictures": len(pictures),
            "missing_pictures": sum(not path.exists() for path, _ in pictures),
            "groups": len({example.group for example in examples} - {""}),
            "joints": dict(Counter(name for example in examples for name in example.joints)),
        }

    dataset = as_pose_dataset(dataset)
    return {"train": count(dataset.train), "test": count(dataset.test)}


def plot_dataset(dataset: PoseDataset | PathLike, folder: PathLike) -> list[Path]:
    """Writes `joints.png` and, if any picture is there, `average.png`; returns their paths."""
    dataset = as_pose_dataset(dataset)
    people = dataset.labelling.upright_people
    kinds = ARM_KINDS if people else [*dict.fromkeys(map(kind_of, dataset.labelling.names))][:_MOST_KINDS]
    splits = {name: found for name, found in (("training", dataset.train), ("test", dataset.test)) if found}
    written = [Path(folder, "joints.png")]
    with figure_file(written[0], max(len(splits), 1), len(kinds), (4, 3.3)) as grid:
        for row, (split, examples) in zip(grid, splits.items(), strict=False):
            for axes, kind, colour in zip(row, kinds, itertools.cycle(_COLOURS)):
                _scatter(axes, examples, kind, colour, people)
                axes.set_title(f"{literal(kind)}, {split}")
    examples = list(dict.fromkeys([*dataset.train, *dataset.test]))
    if present := [example for example in examples if example.image.exists()]:
        written.append(Path(folder, "average.png"))
        write_image(written[1], _average_image(present, people))
    if len(present) < len(examples):
        missing = len(examples) - len(present)
        message = f"the average image leaves out {missing} subjects, whose pictures are missing"
        warnings.warn(message, SlemposeWarning, stacklevel=2)
    return written


def _framed(example: Example, people: bool) -> tuple[CropRegion, NDArray[np.float64]]:
    return (_TORSO_FRAMING, example.box) if people else (_SUBJECT_FRAMING, squared(example.outline()))


def _average_image(examples: Sequence[Example], people: bool) -> Rgb:
    """The mean of the subjects' crops, aligned by their boxes."""

    def crops(picture: Picture) -> NDArray[np.int64]:
        image, framed = picture.read(), (_framed(examples[row], people) for row in picture.rows)
        return np.sum([framing.crop(image, box, _SIZE).image for framing, box in framed], 0, np.int64)

    total = sum(progress(map_parallel(crops, pictures_of(examples)), "averaging"))
    return np.rint(np.divide(total, len(examples))).astype(np.uint8)


def _scatter(axes: Any, examples: Sequence[Example], kind: str, colour: str, people: bool) -> None:
    framings, boxes = zip(*(_framed(example, people) for example in examples), strict=True)
    x1, top, x2, _ = np.transpose(boxes)[..., None]
    points = np.array([example.points([kind, f"left_{kind}", f"right_{kind}"]) for example in examples])
    x, y = (points[..., 0] - (x1 + x2) / 2) / (x2 - x1), (points[..., 1] - top) / (x2 - x1)
    axes.scatter(x, y, 4, colour, alpha=np.clip(14 / np.sqrt(len(x)), 0.1, 0.8), linewidths=0)
    axes.set(
        xlim=(-framings[0].half_width, framings[0].half_width), ylim=(framings[0].below, -framings[0].above)
    )
    axes.set(aspect="equal", xlabel="box widths from the top of the box")
