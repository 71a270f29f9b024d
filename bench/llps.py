"""Ablations of llps on FLIC's test set."""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import replace

import click
import numpy as np

from bench.harness import cache_folder, data_folder
from slempose import evaluate_pose, load_model, read_pose_dataset
from slempose.jobs.train import split_examples
from slempose.pose.methods.llps.additions import Additions
from slempose.pose.methods.llps.alignment import Aligner
from slempose.pose.methods.llps.chains import Chains, Layouts
from slempose.pose.methods.llps.model import Llps, Options
from slempose.pose.methods.llps.samples import read_crops
from slempose.pose.training.run import TrainingRun
from slempose.runtime import show_progress

Variants = Iterator[tuple[str, Llps]]


class WholeCells(Chains):
    def search(self, *arguments: np.ndarray) -> Layouts:
        found = super().search(*arguments)
        return found._replace(shifts=np.zeros_like(found.shifts))


def searches() -> Variants:
    model = load_model("llps")
    assert isinstance(model, Llps)
    for alpha in (None, 0.0, 0.6, 1.0):
        yield f"pruning {alpha}", model.with_pruning(alpha)
    unmoved = Aligner(tuple(map(np.zeros_like, model.aligner.regressors)))
    yield "box not aligned", replace(model, aligner=unmoved)
    yield "whole cells", replace(model, chains=WholeCells(**vars(model.chains)))
    # The first term is the chains' own score; with so large a weight, the best layout takes every vote.
    best_only = replace(model.pairing, weights=1e4 * np.eye(len(model.pairing.weights))[0])
    yield "each arm's best layout alone", replace(model, pairing=best_only)


def trainings(rounds: int) -> Variants:
    training, validation = map(read_crops, split_examples(data_folder() / "flic"))
    alignment = None
    for modes, colour in ((1, True), (8, True), (32, True), (64, True), (32, False)):
        name = f"{modes} modes{'' if colour else ', no colour'}"
        folder = cache_folder() / "llps" / name
        folder.mkdir(parents=True, exist_ok=True)
        if alignment:
            shutil.copy(alignment, folder)
        options = Options(modes=modes, rounds=rounds)
        yield (
            name,
            Llps.fit_crops(
                training, validation, options, Additions(colour=colour), TrainingRun(checkpoints=folder)
            ),
        )
        alignment = folder / "alignment.stage"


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
@click.option("--rounds", default=1, show_default=True)
def training(rounds: int) -> None:
    """Short trainings with other options. Their checkpoints stay in the benchmark cache, under llps/."""
    print_scores(trainings(rounds))


if __name__ == "__main__":
    main()
