from pathlib import Path

import click

from slempose.cli.shared import PATH, echo, json_option, print_json, print_table, threads_option
from slempose.cli.shared.pose_options import smooth_option
from slempose.datasets.pose import read_pose_dataset
from slempose.evaluation.pose import evaluate_pose
from slempose.evaluation.pose.plots import plot_pose
from slempose.evaluation.pose.tables import tables
from slempose.pose.registry import DEFAULT_MODEL


@click.command("pose")
@click.argument("dataset", type=PATH)
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="NAME|FILE",
    default=[DEFAULT_MODEL],
    help="A bundled or saved model, or another tool's predictions. Repeatable.",
)
@click.option("--detect", is_flag=True, help="Give whole pictures, not boxes; missed subjects are wrong.")
@smooth_option
@click.option("--plots", type=PATH, metavar="DIR", help="Write curves and sheets of the worst cases here.")
@json_option
@threads_option
def command(
    dataset: Path, models: tuple[str, ...], detect: bool, smooth: int, plots: Path | None, as_json: bool
) -> None:
    """Compare pose models on a data set's test split.

    DATASET is labels in the format of COCO, YOLO, DeepLabCut or SLEAP, or LSP, FLIC, Buffy, PASCAL
    Stickmen or JHMDB.
    """
    labelled = read_pose_dataset(dataset)
    if plots:
        plots.mkdir(parents=True, exist_ok=True)
    results = evaluate_pose(models, labelled, detect=detect, smooth=smooth)
    if as_json:
        print_json({"dataset": labelled.name, "results": [result.to_dict() for result in results]})
    else:
        echo(f"{labelled.name}, {len(labelled.test)} subjects; ± is half the 95% bootstrap interval")
        for title, header, rows in tables(results):
            echo(f"\n{title}")
            print_table(header, rows)
    if plots:
        plot_pose(results, plots)
