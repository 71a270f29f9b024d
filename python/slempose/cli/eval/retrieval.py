from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from slempose.cli._shared import PATH, json_option, print_json, print_table, printable, threads_option, warn
from slempose.datasets.retrieval import PROTOCOLS, read_retrieval_dataset
from slempose.evaluation.retrieval import evaluate_distractors, evaluate_retrieval, plot_retrieval
from slempose.evaluation.retrieval.comparison import PAPER_DESCRIPTORS
from slempose.evaluation.retrieval.methods import TITLES
from slempose.evaluation.retrieval.metrics import score_holidays_results
from slempose.evaluation.retrieval.report import tables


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
@click.option("--plots", type=PATH, metavar="DIR", help="Plot mAP and time against pool size and rank.")
@json_option
@threads_option
def command(
    dataset: Path,
    negatives: Path | None,
    descriptors: tuple[str, ...],
    paper: bool,
    methods: tuple[str, ...],
    tune_on: Path | None,
    rank: int | None,
    join_collection: bool,
    protocol: str,
    groups: Path | None,
    results: Path | None,
    distractors: Path | None,
    count: int | None,
    plots: Path | None,
    as_json: bool,
) -> int:
    """Compare descriptors and methods by mean average precision.

    DATASET is Holidays, Oxford5k, a folder with one subfolder per group, or a file of vectors. Without
    --negatives, only the plain descriptors and the SLEMs stored with them are scored.
    """
    if results is not None:
        if any([negatives, descriptors, paper, methods, tune_on, rank, groups, distractors, plots]):
            raise click.UsageError("--results scores finished rankings, and takes no descriptor or method")
        score = score_holidays_results(dataset, results)
        print_json({"map": score}) if as_json else click.echo(f"mAP {100 * score:.3f}%")
        return 0
    labelled = read_retrieval_dataset(dataset, protocol=protocol, groups=groups)
    if tune_on is not None and tune_on.resolve() == dataset.resolve():
        warn("warning: the parameters are chosen on the data set that is scored, which flatters them")
    if plots is not None:
        plots.mkdir(parents=True, exist_ok=True)
    if distractors is not None:
        if paper or join_collection or len(descriptors) > 1:
            raise click.UsageError("--distractors takes one descriptor, and no --join-collection")
        options: dict[str, Any] = {
            "negatives": negatives,
            "methods": methods,
            "tune_on": tune_on,
            "rank": rank,
        }
        descriptor = descriptors[0] if descriptors else None
        curves = evaluate_distractors(labelled, distractors, descriptor=descriptor, count=count, **options)
        print_json(asdict(curves)) if as_json else print_table(*curves.table())
        if plots is not None:
            curves.plot(plots / "distractors.png")
        return 0
    if count is not None:
        raise click.UsageError("--count needs --distractors")
    result = evaluate_retrieval(
        labelled,
        descriptors=list(dict.fromkeys(PAPER_DESCRIPTORS * paper + descriptors)),
        negatives=negatives,
        methods=methods,
        tune_on=tune_on,
        rank=rank,
        join_collection=join_collection,
        sweeps=plots is not None,
    )
    if as_json:
        print_json(asdict(result))
    else:
        tuned = f"; parameters chosen on {result.tuned_on}" if result.tuned_on else ""
        click.echo(printable(f"{result.dataset}: {result.queries} queries among {result.database}{tuned}"))
        for header, rows in tables(result.scores):
            click.echo()
            print_table(header, rows)
    for path in plot_retrieval(result, plots) if plots is not None else ():
        warn(f"wrote {path}")
    return 1 if result.unreadable else 0
