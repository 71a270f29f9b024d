"""A comparison as tables and plots."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from slempose.errors import InputError
from slempose.evaluation.figures import figure_file, literal
from slempose.evaluation.retrieval.comparison import RetrievalResult
from slempose.evaluation.retrieval.methods import TITLES
from slempose.evaluation.retrieval.trial import Score
from slempose.io.atomic import PathLike


def tables(scores: Sequence[Score]) -> Iterator[tuple[list[str], list[list[str]]]]:
    """Headers and rows of mAP in percent, methods by descriptors: one for vectors, and one for histograms."""
    histograms = {score.descriptor for score in scores if score.method in ("bow", "pyramid", "intersection")}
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


def plot_retrieval(result: RetrievalResult, folder: PathLike) -> list[Path]:
    """Writes mAP and encoding time against the pool's size and against the rank; returns the files."""
    if not result.by_pool_size:
        raise InputError("there is nothing to plot: evaluate a SLEM or the exemplar SVM, with sweeps=True")
    sweeps = [("pool-size", "negatives", result.by_pool_size), ("rank", "rank", result.by_rank)]
    return [
        _plot(result, scores, axis, Path(folder, f"{name}.png")) for name, axis, scores in sweeps if scores
    ]


def _plot(result: RetrievalResult, scores: Sequence[Score], axis: str, path: Path) -> Path:
    curves: dict[str, dict[str, list[Score]]] = defaultdict(lambda: defaultdict(list))
    for score in scores:
        curves[score.descriptor][score.method].append(score)
    finals = {(score.descriptor, score.method): 100 * score.map for score in result.scores}
    with figure_file(path, len(curves), 2) as axes:
        for (accuracy, speed), (descriptor, methods) in zip(axes, curves.items(), strict=True):
            for method, points in methods.items():
                x, colour = [getattr(point, axis) for point in points], f"C{list(TITLES).index(method)}"
                accuracy.plot(x, [100 * p.map for p in points], "o-", color=colour, label=TITLES[method])
                speed.plot(x, [1000 * (p.encoding_seconds or 0) for p in points], "o-", color=colour)
                if axis == "rank":
                    accuracy.axhline(finals[descriptor, method], color=colour, linestyle="--", linewidth=1)
            for plain in ("base", "pyramid"):
                if (level := finals.get((descriptor, plain))) is not None:
                    accuracy.axhline(level, color="grey", linestyle=":", label=TITLES[plain])
            title = literal(f"{result.dataset}: {descriptor}")
            accuracy.set(title=title, xlabel=axis, xscale="log", ylabel="mAP, %")
            speed.set(xlabel=axis, xscale="log", ylabel="encoding, CPU ms per picture", yscale="log")
            accuracy.legend(fontsize="small")
    return path
