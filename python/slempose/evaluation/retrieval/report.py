"""A comparison as tables and plots."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from slempose.errors import InputError
from slempose.evaluation.figures import figure_file, literal
from slempose.evaluation.retrieval.comparison import RetrievalResult
from slempose.evaluation.retrieval.distractors import DistractorResult
from slempose.evaluation.retrieval.methods import HISTOGRAM_METHODS, TITLES
from slempose.evaluation.retrieval.trial import RetrievalScore
from slempose.io.atomic import PathLike

HeaderAndRows = tuple[list[str], list[list[str]]]
"""A header, and rows."""


def tables(scores: Sequence[RetrievalScore]) -> Iterator[HeaderAndRows]:
    """mAP in percent, methods by descriptors: one for vectors, and one for histograms."""
    histograms = {score.descriptor for score in scores if score.method in HISTOGRAM_METHODS}
    for kind in (False, True):
        cells = {(s.method, s.descriptor): s.map for s in scores if (s.descriptor in histograms) == kind}
        descriptors = list(dict.fromkeys(descriptor for _, descriptor in cells))
        rows = [
            [title, *(f"{100 * cells[method, d]:.1f}" if (method, d) in cells else "-" for d in descriptors)]
            for method, title in TITLES.items()
            if any((method, descriptor) in cells for descriptor in descriptors)
        ]
        if rows:
            yield ["mAP, %", *descriptors], rows


def distractor_table(result: DistractorResult) -> HeaderAndRows:
    rows = [
        [
            f"{count:,}" + f" ({count - result.real:,} synthetic)" * (count > result.real),
            *(f"{100 * curve[count]:.1f}" if count in curve else "-" for curve in result.maps.values()),
        ]
        for count in sorted(set().union(*result.maps.values()))
    ]
    return ["distractors", *(TITLES[method] for method in result.maps)], rows


def plot_retrieval(result: RetrievalResult | DistractorResult, folder: PathLike) -> list[Path]:
    """Plot mAP and encoding time by pool size and rank, or mAP by distractors; returns the files."""
    if isinstance(result, DistractorResult):
        return [_plot_distractors(result, Path(folder, "distractors.png"))]
    if not result.by_pool_size:
        raise InputError("there is nothing to plot: evaluate a SLEM or the exemplar SVM, with sweeps=True")
    sweeps = [("pool-size", "negatives", result.by_pool_size), ("rank", "rank", result.by_rank)]
    return [
        _plot_sweep(result, scores, axis, Path(folder, f"{name}.png"))
        for name, axis, scores in sweeps
        if scores
    ]


def _plot_distractors(result: DistractorResult, path: Path) -> Path:
    with figure_file(path, 1, 1, (6.4, 4.2)) as ((axes,),):
        for method, curve in result.maps.items():
            axes.plot(list(curve), [100 * value for value in curve.values()], "o-", label=TITLES[method])
        if (most := max(map(max, result.maps.values()))) > result.real:
            axes.axvspan(result.real, most, color="0.9", label="synthetic distractors")
        axes.set_xscale("symlog", linthresh=100)
        axes.set(title=literal(result.dataset), xlabel="distractors", ylabel="mAP, %", xlim=(0, None))
        axes.legend(fontsize="small")
    return path


def _plot_sweep(result: RetrievalResult, scores: Sequence[RetrievalScore], axis: str, path: Path) -> Path:
    curves: dict[str, dict[str, list[RetrievalScore]]] = defaultdict(lambda: defaultdict(list))
    for score in scores:
        curves[score.descriptor][score.method].append(score)
    finals = {(score.descriptor, score.method): score for score in result.scores}
    with figure_file(path, len(curves), 2, (5.2, 3.6)) as axes:
        for (accuracy, speed), (descriptor, methods) in zip(axes, curves.items(), strict=True):
            for number, (method, points) in enumerate(methods.items()):
                x, colour = [getattr(point, axis) for point in points], f"C{number}"
                accuracy.plot(x, [100 * p.map for p in points], "o-", color=colour, label=TITLES[method])
                speed.plot(x, [1000 * (p.encoding_seconds or 0) for p in points], "o-", color=colour)
                if axis == "rank":
                    final = finals[descriptor, method]
                    label = f"the same at {f'rank {final.rank}' if final.rank else 'full rank'}"
                    accuracy.axhline(100 * final.map, color=colour, linestyle="--", linewidth=1, label=label)
            for plain in ("base", "pyramid"):
                if level := finals.get((descriptor, plain)):
                    accuracy.axhline(100 * level.map, color="grey", linestyle=":", label=TITLES[plain])
            accuracy.set(title=literal(f"{result.dataset}: {descriptor}"), ylabel="mAP, %")
            speed.set(ylabel="encoding, CPU ms per picture", yscale="log")
            for panel in (accuracy, speed):
                panel.set(xlabel=axis, xscale="log")
                panel.set_xticks(x, map(str, x))
                panel.set_xticks([], minor=True)
            beside = {"loc": "upper left", "bbox_to_anchor": (1, 1), "fontsize": "small"}
            speed.legend(*accuracy.get_legend_handles_labels(), **beside)
    return path
