from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from slempose.cli.shared import (
    PATH,
    echo,
    json_option,
    print_json,
    print_table,
    printable,
    threads_option,
    warn,
)
from slempose.datasets.retrieval import PROTOCOLS, read_retrieval_dataset
from slempose.evaluation.retrieval import (
    DistractorResult,
    RetrievalResult,
    evaluate_distractors,
    evaluate_retrieval,
    plot_retrieval,
)
from slempose.evaluation.retrieval.comparison import PAPER_DESCRIPTORS
from slempose.evaluation.retrieval.methods import TITLES
from slempose.evaluation.retrieval.metrics import score_holidays_results
from slempose.evaluation.retrieval.report import distractor_table, tables


@click.command("retrieval")
@click.argument("dataset", type=PATH)
@click.option(
    "--negatives", type=PATH, metavar="FOLDER|VECTORS", help="Unrelated pictures, or their vectors."
)
@click.option("--descriptor", "descriptors", multiple=True, metavar="D", help="Repeatable.  [default: vlad]")
@click.option("--paper", is_flag=True, help=f"Add the descriptors {', '.join(PAPER_DESCRIPTORS)}.")
@click.option("--method", "methods", multiple=True, type=click.Choice(list(TITLES)), help="Repeatable.")
@click.option("--tune-on", type=PATH, metavar="DATASET", help="Choose ridge and gamma there, not by scale.")
@click.option("--rank", type=click.IntRange(1), metavar="N", help="Of each SLEM.  [default: full]")
@click.option("--join-collection", is_flag=True, help="Add the database to each SLEM's negatives.")
@click.option("--protocol", type=click.Choice(PROTOCOLS), default="original", help="Oxford's labels.")
@click.option("--groups", type=PATH, metavar="FILE", help="For vectors: one label a line.")
@click.option("--results", type=PATH, metavar="FILE", help="Only score these rankings, in Holidays' format.")
@click.option(
    "--distractors", type=PATH, metavar="FOLDER|VECTORS", help="Score among more and more of these."
)
@click.option(
    "--count", type=click.IntRange(1), metavar="N", help="Of distractors; any lacking are synthetic."
)
@click.option(
    "--plots", type=PATH, metavar="DIR", help="Plot mAP against pool size and rank, or distractors."
)
@json_option
@threads_option
def command(
    dataset: Path,
    descriptors: tuple[str, ...],
    paper: bool,
    join_collection: bool,
    protocol: str,
    groups: Path | None,
    results: Path | None,
    distractors: Path | None,
    count: int | None,
    plots: Path | None,
    as_json: bool,
    **fitting: Any,
) -> int:
    """Compare descriptors and methods by mean average precision.

    DATASET is Holidays, Oxford5k, a folder with one subfolder per group, or a file of vectors. Without
    --negatives, only the plain descriptors and the SLEMs stored with them are scored.
    """
    descriptors = tuple(dict.fromkeys(PAPER_DESCRIPTORS * paper + descriptors))
    if count is not None and distractors is None:
        raise click.UsageError("--count needs --distractors")
    if distractors is not None and (join_collection or len(descriptors) > 1):
        raise click.UsageError("--distractors takes one descriptor, and no --join-collection")
    if results is not None:
        if any([descriptors, join_collection, groups, distractors, plots, *fitting.values()]):
            raise click.UsageError("--results scores finished rankings, and takes no descriptor or method")
        score = score_holidays_results(dataset, results)
        print_json({"map": score}) if as_json else echo(f"mAP {100 * score:.3f}%")
        return 0

    labelled = read_retrieval_dataset(dataset, protocol=protocol, groups=groups)
    if fitting["tune_on"] is not None and fitting["tune_on"].resolve() == dataset.resolve():
        warn("warning: the parameters are chosen on the data set that is scored, which flatters them")
    if plots is not None:
        plots.mkdir(parents=True, exist_ok=True)
    result: RetrievalResult | DistractorResult
    if distractors is None:
        result = evaluate_retrieval(
            labelled, descriptors=descriptors, join_collection=join_collection, sweeps=bool(plots), **fitting
        )
    else:
        descriptor = descriptors[0] if descriptors else None
        result = evaluate_distractors(labelled, distractors, descriptor=descriptor, count=count, **fitting)
    print_json(asdict(result)) if as_json else _print(result)
    for path in plot_retrieval(result, plots) if plots is not None else ():
        warn(f"wrote {path}")
    return 1 if result.unreadable else 0


def _print(result: RetrievalResult | DistractorResult) -> None:
    if isinstance(result, DistractorResult):
        print_table(*distractor_table(result))
        return
    tuned = f"; parameters chosen on {result.tuned_on}" if result.tuned_on else ""
    echo(printable(f"{result.dataset}: {result.queries} queries among {result.database}{tuned}"))
    for header, rows in tables(result.scores):
        echo("")
        print_table(header, rows)
