"""What a pose data set holds: counts, where its joints lie, and its average image."""

import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.errors import SlemposeWarning
from slempose.evaluation.figures import figure_file
from slempose.io.atomic import PathLike
from slempose.io.images import Rgb, write_image
from slempose.pose.crop import Framing
from slempose.pose.examples import Example, PoseDataset
from slempose.pose.pictures import Picture, pictures_of
from slempose.runtime import map_parallel, progress

_FRAMING, _SIZE = Framing(half_width=2.8, above=1.4, below=2.8), (320, 240)
_COLOURS = {"shoulder": "#009E73", "elbow": "#0072B2", "wrist": "#D55E00"}


def count_labels(dataset: PoseDataset) -> dict[str, dict[str, Any]]:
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

    return {"train": count(dataset.train), "test": count(dataset.test)}


def plot_dataset(dataset: PoseDataset, folder: PathLike) -> None:
    """Writes `joints.png` and, if any picture is there, `average.png`."""
    splits = {name: found for name, found in (("training", dataset.train), ("test", dataset.test)) if found}
    with figure_file(Path(folder, "joints.png"), max(len(splits), 1), len(_COLOURS), (4, 3.3)) as grid:
        for row, (split, examples) in zip(grid, splits.items(), strict=False):
            for axes, kind in zip(row, _COLOURS, strict=True):
                _scatter(axes, examples, kind)
                axes.set_title(f"{kind}s, {split}")
    examples = list(dict.fromkeys([*dataset.train, *dataset.test]))
    if present := [example for example in examples if example.image.exists()]:
        write_image(Path(folder, "average.png"), average_image(present))
    if len(present) < len(examples):
        missing = len(examples) - len(present)
        message = f"the average image leaves out {missing} subjects, whose pictures are missing"
        warnings.warn(message, SlemposeWarning, stacklevel=2)


def average_image(examples: Sequence[Example]) -> Rgb:
    """The mean of the subjects' crops, aligned by their torso boxes."""

    def crops(picture: Picture) -> NDArray[np.int64]:
        image = picture.read()
        cut = [_FRAMING.crop(image, examples[row].box, _SIZE).image for row in picture.rows]
        return np.sum(cut, axis=0, dtype=np.int64)

    total = sum(progress(map_parallel(crops, pictures_of(examples)), "averaging"))
    return np.rint(np.divide(total, len(examples))).astype(np.uint8)


def _scatter(axes: Any, examples: Sequence[Example], kind: str) -> None:
    boxes = np.array([example.box for example in examples])
    necks = np.column_stack([(boxes[:, 0] + boxes[:, 2]) / 2, boxes[:, 1]])
    points = np.array([example.points([f"left_{kind}", f"right_{kind}"]) for example in examples])
    x, y = ((points - necks[:, None]) / (boxes[:, 2] - boxes[:, 0])[:, None, None]).reshape(-1, 2).T
    axes.scatter(x, y, 4, _COLOURS[kind], alpha=np.clip(20 / np.sqrt(len(x)), 0.1, 0.8), linewidths=0)
    axes.set(xlim=(-_FRAMING.half_width, _FRAMING.half_width), ylim=(_FRAMING.below, -_FRAMING.above))
    axes.set(aspect="equal", xlabel="torso widths from the top of the box")
