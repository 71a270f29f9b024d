"""What each of our additions to llps gains on FLIC's test set, where the papers have no such table."""

from collections.abc import Iterable, Iterator
from dataclasses import fields, replace

import click

from bench.harness import cache_folder, data_folder
from slempose import evaluate_pose, load_model, read_pose_dataset
from slempose.jobs.reproduce.llps import on_whole_cells, train_on_flic, without_vote
from slempose.jobs.reproduce.table import ReproduceSettings
from slempose.pose.methods.llps.additions import Additions
from slempose.pose.methods.llps.alignment import Aligner
from slempose.pose.methods.llps.model import Llps, LlpsOptions
from slempose.runtime import show_progress

ADDITIONS = [field.name for field in fields(Additions)]


def searches() -> Iterator[tuple[str, Llps]]:
    model = load_model("llps")
    assert isinstance(model, Llps)
    for alpha in (None, 0.0, 0.6, 1.0):
        yield f"pruning {alpha}", model.with_pruning(alpha)
    yield "box not aligned", replace(model, aligner=Aligner.idle())
    yield "whole cells", on_whole_cells(model)
    yield "each arm's best layout alone", without_vote(model)


def print_scores(variants: Iterable[tuple[str, Llps]]) -> None:
    flic = read_pose_dataset(data_folder() / "flic")
    print(f"{'':30}  elbow  wrist  area: elbow  wrist")
    for name, model in variants:
        [result] = evaluate_pose(model, flic)
        figures = [metric(j).value for metric in (result.accuracy, result.area) for j in ("elbow", "wrist")]
        print("{:30}{:7.1f}{:7.1f}{:13.1f}{:7.1f}".format(name, *figures), flush=True)


@click.group(help=__doc__)
def main() -> None:
    show_progress(True)


@main.command()
def search() -> None:
    """The bundled model, with one step of prediction changed at a time."""
    print_scores(searches())


@main.command()
@click.option("--without", multiple=True, type=click.Choice(ADDITIONS), default=["colour"], show_default=True)
@click.option("--rounds", default=1, show_default=True)
def training(without: tuple[str, ...], rounds: int) -> None:
    """Short trainings, each without one addition. Their checkpoints stay in the benchmark cache."""
    settings = ReproduceSettings(data=data_folder(), cache=cache_folder())

    def trained(addition: str) -> Llps:
        name = f"llps-without-{addition}"
        return train_on_flic(settings, name, LlpsOptions(rounds=rounds), Additions(**{addition: False}))

    print_scores((f"without {addition}", trained(addition)) for addition in without)


if __name__ == "__main__":
    main()
