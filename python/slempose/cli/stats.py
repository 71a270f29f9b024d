from pathlib import Path

import click

from slempose.cli.shared import PATH, json_option, print_json, print_table, threads_option
from slempose.datasets.pose import read_pose_dataset
from slempose.evaluation.pose.statistics import count_labels, plot_dataset


@click.command("stats")
@click.argument("dataset", type=PATH)
@click.option(
    "--plots", type=PATH, metavar="DIR", help="Write the joints' scatter and the average image here."
)
@json_option
@threads_option
def command(dataset: Path, plots: Path | None, as_json: bool) -> None:
    """Describe a pose data set."""
    labelled = read_pose_dataset(dataset)
    counts = count_labels(labelled)
    if as_json:
        print_json({"dataset": labelled.name, **counts})
    else:
        train, test = ({**split.pop("joints"), **split} for split in counts.values())
        totals = ["subjects", "pictures", "missing_pictures", "groups"]
        keys = totals + sorted((train | test).keys() - totals)
        print_table([labelled.name, *counts], ([key, train.get(key, 0), test.get(key, 0)] for key in keys))
    if plots:
        plot_dataset(labelled, plots)
