"""One picture of how a newly trained model does on the examples that were held out."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose.evaluation.figures import figure_file, literal
from slempose.io.atomic import PathLike
from slempose.io.images import Rgb
from slempose.pose.boxes import bounds
from slempose.pose.calibration import TOLERANCE
from slempose.pose.drawing import draw_poses
from slempose.pose.estimates import Estimate
from slempose.pose.examples import Example
from slempose.pose.model import PoseModel
from slempose.pose.networks.windows import Window
from slempose.pose.pictures import pictures_of
from slempose.pose.training.validation import measure

_ROWS, _COLUMNS, _TILE = 3, 4, 280


def write_report(
    path: PathLike, model: PoseModel, examples: Sequence[Example], estimates: Sequence[Estimate]
) -> None:
    """Accuracy per joint, beside subjects from the best result to the worst."""
    errors = measure(model, examples, estimates)[1]
    known = ~np.isnan(errors)
    accuracy = 100 * (errors <= TOLERANCE).sum(axis=0) / known.sum(axis=0).clip(1)
    ranked = np.argsort(np.nansum(errors, axis=1) / known.sum(axis=1).clip(1), kind="stable")
    shown = ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), _ROWS * _COLUMNS)).round().astype(int)]
    sheet = np.full((_ROWS, _COLUMNS, _TILE, _TILE, 3), 255, np.uint8)
    for place, row in enumerate(shown):
        sheet[divmod(place, _COLUMNS)] = _tile(model, examples[row], estimates[row])

    with figure_file(path, 1, 2, size=(8, max(6.5, 0.2 * len(accuracy)))) as axes:
        bars, pictures = axes[0]
        labels = [
            f"{literal(name)} ({n})" for name, n in zip(model.skeleton.names, known.sum(axis=0), strict=True)
        ]
        bars.bar_label(bars.barh(labels, accuracy), fmt="%.1f", padding=2)
        bars.set(
            xlim=(0, 108), xlabel=f"% within {TOLERANCE:.0%} of the subject's size", ylabel="joint (labels)"
        )
        bars.set_title(f"{len(examples)} held-out subjects")
        bars.invert_yaxis()
        pictures.imshow(sheet.swapaxes(1, 2).reshape(_ROWS * _TILE, _COLUMNS * _TILE, 3))
        pictures.set_title("From best to worst; white crosses are the labels")
        pictures.set_axis_off()


def _tile(model: PoseModel, example: Example, estimate: Estimate) -> Rgb:
    labels: NDArray[np.float64] = np.array(
        [example.joints[n] for n in model.skeleton.names if n in example.joints]
    )
    window = Window.around(bounds(np.vstack([labels, estimate.keypoints])), 1.3)
    crop = window.crop(next(pictures_of([example])).read(), _TILE)
    in_tile = Estimate(crop.from_image(estimate.keypoints), estimate.evidence, visible=estimate.visible)
    stroke_box = np.array(
        [[0, 0, _TILE / 5, _TILE / 5]]
    )  # `draw_poses` takes the width of its lines from this
    tile = draw_poses(crop.image, model.assemble([in_tile], stroke_box, np.ones(1)))
    for point in crop.from_image(labels).round().astype(int).tolist():
        cv2.drawMarker(tile, point, (255, 255, 255), cv2.MARKER_TILTED_CROSS, 7)
    return tile
