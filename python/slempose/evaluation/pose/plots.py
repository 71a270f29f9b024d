"""Pictures of a comparison: curves, accuracy against time, reliability, and the worst cases."""

import itertools
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from slempose.errors import InputError
from slempose.evaluation.figures import figure_file, literal
from slempose.evaluation.pose.metrics import PIXEL_THRESHOLDS, SIZE_THRESHOLDS
from slempose.evaluation.pose.result import PoseResult
from slempose.io.atomic import PathLike
from slempose.io.images import Rgb
from slempose.pose.boxes import bounds, squared
from slempose.pose.crop import CropRegion
from slempose.pose.pictures import pictures_of
from slempose.pose.skeleton import ARM_LIMBS

_COLOURS = 10  # in Matplotlib's cycle
_PANEL = (5.0, 3.8)
_SHEET = (3, 6)
_FRAMING, _TILE = CropRegion(half_width=0.75, above=0.25, below=1.25), (240, 240)


def plot_pose(results: PoseResult | Sequence[PoseResult], folder: PathLike) -> list[Path]:
    """Plots of what `evaluate_pose` returned, as far as it has the figures; returns their paths.

    They are `curves.png`, `pixel-curves.png`, `time.png`, `reliability.png` and each `worst-MODEL.png`.
    """
    results = [results] if isinstance(results, PoseResult) else results
    if not results:
        raise InputError("there are no results to plot")
    kinds = list(dict.fromkeys(kind for result in results for kind in result.joint_kinds))
    kinds = [kind for kind in ("elbow", "wrist") if kind in kinds] or kinds
    plots: dict[str, Callable[[Path], None]] = {
        "curves.png": partial(_plot_curves, results, kinds, in_pixels=False),
        "pixel-curves.png": partial(_plot_curves, results, kinds, in_pixels=True),
    }
    if any(result.seconds for result in results):
        plots["time.png"] = partial(_plot_time, results, kinds)
    if any(result.reliability() for result in results):
        plots["reliability.png"] = partial(_plot_reliability, results)
    for result in results:
        stem = "worst-" + re.sub(r"[^\w-]+", "_", Path(result.name).stem)
        names = (f"{stem}-{copy}.png" if copy > 1 else f"{stem}.png" for copy in itertools.count(1))
        if worst := _worst(result):
            free = next(name for name in names if name.casefold() not in map(str.casefold, plots))
            plots[free] = partial(_plot_worst, result, worst)
    for file, plot in plots.items():
        plot(Path(folder, file))
    return [Path(folder, file) for file in plots]


def _line(index: int) -> str:
    return f"C{index % _COLOURS}" + ("-", "--", ":")[index // _COLOURS % 3]


def _add_legend(grid: Any) -> None:
    """One beside all the axes, where it hides no curve."""
    handles = {
        label: line
        for axes in grid.flat
        for line, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    grid[0, 0].figure.legend(handles.values(), handles, loc="outside right center", fontsize="small")


def _plot_curves(results: Sequence[PoseResult], kinds: list[str], path: Path, *, in_pixels: bool) -> None:
    thresholds = PIXEL_THRESHOLDS if in_pixels else SIZE_THRESHOLDS
    unit = "pixels of a 370 x 333 crop" if in_pixels else "% of torso size"
    with figure_file(path, 1, len(kinds), _PANEL) as grid:
        for axes, kind in zip(grid.flat, kinds, strict=True):
            for index, result in enumerate(results):
                if kind in result.joint_kinds:
                    curve = result.pixel_curve(kind) if in_pixels else result.curve(kind)
                    axes.plot(thresholds, curve, _line(index), label=literal(result.name))
            axes.set(
                title=literal(kind), xlabel=f"error allowed, {unit}", ylabel="accuracy, %", ylim=(0, 100)
            )
            axes.set_xticks(thresholds[thresholds % 5 == 0])
            axes.grid(alpha=0.3)
        _add_legend(grid)


def _plot_time(results: Sequence[PoseResult], kinds: list[str], path: Path) -> None:
    with figure_file(path, 1, len(kinds), _PANEL) as grid:
        for axes, kind in zip(grid.flat, kinds, strict=True):
            for index, result in enumerate(results):
                if result.seconds and kind in result.joint_kinds:
                    value, low, high = result.accuracy(kind)
                    style = {
                        "fmt": "os^"[index // _COLOURS % 3],
                        "color": f"C{index}",
                        "capsize": 3,
                        "label": literal(result.name),
                    }
                    interval = np.abs([[value - low], [high - value]])
                    axes.errorbar(1000 * result.seconds, value, interval, **style)
            axes.set(title=literal(kind), xscale="log", xlabel="CPU time per subject, ms")
            axes.set_ylabel("within 20% of torso size, %")
            axes.grid(alpha=0.3)
        _add_legend(grid)


def _plot_reliability(results: Sequence[PoseResult], path: Path) -> None:
    with figure_file(path, 1, 1, (6.4, 4.6)) as grid:
        axes = grid[0, 0]
        axes.plot([0, 1], [0, 1], ":", color="grey")
        for index, result in enumerate(results):
            if bins := result.reliability():
                confidence, accuracy, joints = np.transpose([list(entry.values()) for entry in bins])
                axes.plot(confidence, accuracy, _line(index), label=literal(result.name))
                axes.scatter(confidence, accuracy, 4 + 150 * joints / joints.sum(), color=f"C{index}")
        axes.set(xlabel="confidence (a dot's area is its share of joints)", ylabel="share that is right")
        _add_legend(grid)


def _worst(result: PoseResult) -> list[tuple[int, float]]:
    """The rows with the largest mean error, and that error. Subjects not found have no pose to show."""
    known = np.isfinite(result.errors)
    means = np.where(known, result.errors, 0).sum(axis=1) / known.sum(axis=1).clip(1)
    rows = (row for row in np.argsort(-means, kind="stable") if known[row].any())
    shown = (row for row in rows if result.examples[row].image.exists())
    return [(row, means[row]) for row in itertools.islice(shown, _SHEET[0] * _SHEET[1])]


def _plot_worst(result: PoseResult, worst: list[tuple[int, float]], path: Path) -> None:
    with figure_file(path, *_SHEET, (2.2, 2.55)) as grid:
        for axes in grid.flat:
            axes.axis("off")
        for tiles, read in pictures_of([result.examples[row] for row, _ in worst]):
            for tile in tiles:
                _show_case(grid.flat[tile], read(), result, *worst[tile])
        title = f"{literal(result.name)}: worst poses in red, labels in white, mean error in % of torso size"
        grid[0, 0].figure.suptitle(title)


def _show_case(axes: Any, image: Rgb, result: PoseResult, row: int, error: float) -> None:
    example, predictions = result.examples[row], result.predictions
    points = np.vstack([example.points(result.names), predictions.keypoints[row]])
    crop = _FRAMING.crop(image, squared(bounds(points[np.isfinite(points).all(axis=1)])), _TILE)
    axes.imshow(crop.image)
    axes.autoscale(False)
    layers = [
        (example.segments(list(ARM_LIMBS)), example.points(predictions.names), "white"),
        (predictions.limbs[row], predictions.keypoints[row], "red"),
    ]
    for sticks, joints, colour in layers:
        axes.plot(*crop.from_image(sticks).T, color=colour, linewidth=1.8)
        axes.plot(*crop.from_image(joints).T, ".", color=colour)
    frame = "" if example.frame is None else f"frame {example.frame}, "
    axes.set_title(f"{literal(example.image.name[-34:])}\n{frame}error {error:.0f}", fontsize=7)
