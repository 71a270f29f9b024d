"""Holidays among up to a million distractors, with SPoC.

The real distractors are unrelated pictures that are not negatives. Parameters are the automatic ones.
"""

from pathlib import Path

import click

import slempose as sp
from bench.harness import data_folder
from bench.vectors import SPOC, described, negatives_and_distractors
from slempose.cli._shared import print_table
from slempose.evaluation.retrieval import evaluate_distractors
from slempose.evaluation.retrieval.report import distractor_table
from slempose.runtime import show_progress


@click.command(help=__doc__)
@click.option("--descriptor", default=SPOC)
@click.option("--count", default=1_000_000)
@click.option("--rank", type=int, help="Of the SLEMs.  [default: full]")
@click.option("--plots", type=Path, help="A folder.")
def main(descriptor: str, count: int, rank: int | None, plots: Path | None) -> None:
    show_progress(True)
    holidays = sp.read_retrieval_dataset(data_folder() / "holidays").with_vectors(
        described(descriptor, "holidays")
    )
    negatives, real = negatives_and_distractors(descriptor)
    options = {"negatives": negatives, "rank": rank}
    result = evaluate_distractors(holidays, real, count=count, **options)
    print_table(*distractor_table(result))
    print(
        "\nAre synthetic distractors as hard as real ones? A tenth of the real ones, made up to their number:"
    )
    methods = ["base", "linear", "poly"]
    tenth = evaluate_distractors(
        holidays, real[: len(real) // 10], count=len(real), methods=methods, **options
    )
    print_table(*distractor_table(tenth))
    if plots:
        sp.plot_retrieval(result, plots)


if __name__ == "__main__":
    main()
