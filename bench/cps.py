"""CPS on Buffy's test frames: the cascade level by level, other kept shares, and an ablation of the cues.

The variants need the stages of training on FLIC and Buffy, which take about 8 minutes and are then cached.
"""

import hashlib
from collections import defaultdict
from dataclasses import replace
from functools import cache

import click
import numpy as np

from bench.harness import cache_folder, data_folder
from slempose import load_model, read_image
from slempose.cli._shared import print_table
from slempose.datasets import read_pose_dataset
from slempose.evaluation.pose.metrics import correct_parts
from slempose.jobs.train import split_examples
from slempose.pose.cascade.channels import Channels
from slempose.pose.cascade.level_training import LevelSample, advance, tune_alphas
from slempose.pose.cascade.levels import COVERED, GRIDS, Cascade, to_sticks
from slempose.pose.cascade.pruner import Pruner
from slempose.pose.limbs import grid
from slempose.pose.methods.cps.clique_training import fit_cliques
from slempose.pose.methods.cps.cliques import Cliques, describe_pairs
from slempose.pose.methods.cps.cues import CUES, ImageCues
from slempose.pose.methods.cps.training import Options, Trainer, level_samples
from slempose.pose.registry import BUNDLED_FOLDER
from slempose.pose.training.run import TrainingRun
from slempose.runtime import progress, show_progress

OTHER_SHARES = (0.99, 0.95)
UPPER_ARMS, FOREARMS = slice(2, 4), slice(4, 6)


def cached_run(model: str, fresh: bool = False) -> TrainingRun:
    """Its checkpoints are kept under the hash of a bundled model's file."""
    digest = hashlib.sha256((BUNDLED_FOLDER / f"{model}.model").read_bytes()).hexdigest()[:16]
    folder = cache_folder() / f"{model}-{digest}"
    folder.mkdir(exist_ok=True)
    for stage in folder.glob("*.stage") if fresh else ():
        stage.unlink()
    return TrainingRun(checkpoints=folder)


def retune(cascade: Cascade, tuning: list[LevelSample], kept_share: float) -> Cascade:
    """The same weights, with thresholds for another share."""
    levels, subjects = [], [replace(subject, survivors=None) for subject in tuning]
    for number, (level, model) in enumerate(zip(cascade.levels, cascade.geometry.models, strict=True)):
        levels.append(replace(level, alphas=tune_alphas(model, number, level.weights, subjects, kept_share)))
        for subject in subjects:
            advance(model, number, levels[-1], subject)
    return Cascade(cascade.geometry, levels)


def train_variants(model, run: TrainingRun) -> tuple[dict[str, Cascade], dict[str, Cliques]]:
    options = Options()
    trainer = Trainer(*split_examples([data_folder() / "flic", data_folder() / "buffy"]), options, run)
    twins, detectors = trainer.fit_detectors()
    cascade = model.pruner.cascade
    samples = trainer.sample_cliques(Pruner(twins, cascade), Pruner(detectors, cascade))
    tuning = cache(lambda: level_samples(detectors, trainer.validation))

    def retuned(share: float) -> Cascade:
        stage = run.stage(f"cascade keeping {share}", lambda: retune(cascade, tuning(), share).state())
        return Cascade.from_state(stage)

    def cliques(cue: str) -> Cliques:
        stage = run.stage(
            f"cliques with {cue}", lambda: fit_cliques(*samples, [cue], options.clique_rounds, run)
        )
        return Cliques.from_state(stage)

    return (
        {f"keeping {share:.0%}": retuned(share) for share in OTHER_SHARES},
        {"geometry alone": cliques("none")} | {f"geometry and {cue}": cliques(cue) for cue in CUES},
    )


def level_figures(survivors, level: int, truth, lengths) -> list[float]:
    """States per upper arm and per forearm, the share of fine states removed, and the best forearms' PCP."""
    counts = np.array([len(part.states) for part in survivors])
    best = []
    for part in range(6)[FOREARMS]:
        states = survivors[part].states
        sticks = to_sticks(states, level, lengths[part, states[:, 0] * COVERED[level, 0]])
        true = np.broadcast_to(truth[part], sticks.shape)
        best.append(
            [correct_parts(sticks, true, kind, unordered=True).max() for kind in ("public", "strict")]
        )
    removed = 1 - counts[2:].mean() / GRIDS[level].prod()
    return [counts[UPPER_ARMS].mean(), counts[FOREARMS].mean(), 100 * removed, *100 * np.mean(best, axis=0)]


def pose_figures(sticks, truth) -> list[float]:
    public, strict = (correct_parts(sticks, truth, kind, unordered=True) for kind in ("public", "strict"))
    return [100 * each[parts].mean() for each in (public, strict) for parts in (UPPER_ARMS, FOREARMS)]


def show(title: str, header: list[str], figures: dict) -> None:
    print(f"\n{title}")
    print_table(
        header, [[name, *(f"{x:.1f}" for x in np.mean(rows, axis=0))] for name, rows in figures.items()]
    )


@click.command(help=__doc__)
@click.option("--variants/--no-variants", default=True, help="Also measure what must first be trained.")
@click.option("--fresh", is_flag=True, help="Train again, as is needed after a change to the code.")
def main(variants: bool, fresh: bool) -> None:
    show_progress(True)
    model = load_model("cps")
    cascades, ablations = train_variants(model, cached_run("cps", fresh)) if variants else ({}, {})
    levels, poses = defaultdict(lambda: defaultdict(list)), defaultdict(list)
    test = read_pose_dataset(data_folder() / "buffy").test
    for example, truth in zip(progress(test, "Buffy"), grid.labelled_sticks(test), strict=True):
        channels = Channels.of(read_image(example.image), example.box)
        responses, cues = model.pruner.detectors.respond(channels.planes), ImageCues.of(channels)
        maps = responses.whole_parts()
        for name, cascade in ({"bundled": model.pruner.cascade} | cascades).items():
            for level, survivors in enumerate(cascade.run(maps)):
                label = "{}: {} x {} x {}".format(level, *GRIDS[level, ::-1])
                levels[name][label].append(level_figures(survivors, level, truth, model.lengths))
            pairs = describe_pairs(cues, survivors, responses, cascade.geometry.rests)
            for label, cliques in ({name: model.cliques} | (ablations if name == "bundled" else {})).items():
                sticks, _ = model.read_pose(cliques.decode(pairs), survivors, responses)
                poses[label].append(pose_figures(sticks, truth))
    header = ["level", "upper arms", "forearms", "removed, %", "best forearm, public PCP", "strict"]
    for name, figures in levels.items():
        show(f"The cascade, {name}", header, figures)
    show(
        "The chosen pose",
        ["model", "public PCP, upper arm", "forearm", "strict, upper arm", "forearm"],
        poses,
    )


if __name__ == "__main__":
    main()
