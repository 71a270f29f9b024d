"""LLPS trained anew: as its authors describe it, and with other numbers of modes."""

from dataclasses import replace

import numpy as np

from slempose.evaluation.pose import evaluate_pose
from slempose.jobs.reproduce.pose_data import counting_people, read_data, require_training, training_run
from slempose.jobs.reproduce.table import PaperRow, PaperTable, ReproduceSettings
from slempose.jobs.train import split_examples
from slempose.pose.arms.halves import enough_to_cluster
from slempose.pose.methods.llps.additions import Additions
from slempose.pose.methods.llps.chains import Chains, Layouts
from slempose.pose.methods.llps.model import Llps, LlpsOptions
from slempose.pose.methods.llps.samples import read_crops

PUBLISHED = (75.5, 57.9, 47.18, 36.05)
"""Elbow, wrist and their areas on FLIC, computed from the authors' predictions."""
_PUBLISHED_ALPHA = 0.6
_MODES = (1, 8, 32, 64)


class _WholeCells(Chains):
    def search(self, *arguments: np.ndarray) -> Layouts:  # type: ignore[override]
        found = super().search(*arguments)
        return found._replace(shifts=np.zeros_like(found.shifts))


def on_whole_cells(model: Llps) -> Llps:
    """Without the refinement between cells."""
    return replace(model, chains=_WholeCells(**vars(model.chains)))


def without_vote(model: Llps) -> Llps:
    """Each arm is its best layout: the chains' own score, the first term, outweighs all others."""
    weights = 1e4 * np.eye(len(model.pairing.weights))[0]
    return replace(model, pairing=replace(model.pairing, weights=weights))


def train_on_flic(settings: ReproduceSettings, name: str, options: LlpsOptions, additions: Additions) -> Llps:
    flic = read_data(settings, "flic")
    with counting_people(settings):
        training, validation = enough_to_cluster(*split_examples(flic), options.modes, "modes")
    run = training_run(settings, name, training)
    run.report(f"training {name} on {len(training)} people")
    return Llps.fit_crops(read_crops(training), read_crops(validation), options, additions, run)


def as_published(settings: ReproduceSettings) -> Llps:
    """With every addition of ours that can be switched off, in training and in prediction, switched off."""
    plain = Additions(colour=False, alignment=False, augmentation=False, sharing=False)
    model = train_on_flic(settings, "llps-as-published", LlpsOptions(), plain)
    return without_vote(on_whole_cells(model)).with_pruning(_PUBLISHED_ALPHA)


def modes(settings: ReproduceSettings) -> PaperTable:
    """LLPS with 1 to 64 modes, on FLIC. Trains."""
    require_training(settings)
    flic, rows = read_data(settings, "flic"), []
    for count in reversed(_MODES):  # Too few people then fail before any training.
        model = train_on_flic(
            settings, f"llps-{count}-modes", LlpsOptions(modes=count, rounds=1), Additions()
        )
        [result] = evaluate_pose(model, flic)
        ours = [metric(joint) for metric in (result.accuracy, result.area) for joint in ("elbow", "wrist")]
        rows.append(
            PaperRow(f"{count} modes" if count > 1 else "1 mode", ours, PUBLISHED if count == 32 else ())
        )
    return PaperTable(
        title=f"LLPS by its number of modes, on {len(flic.test)} FLIC people: % within 20% of torso size",
        source="the predictions of Sapp and Taskar, CVPR 2013, whose model has 32 modes",
        columns=["elbow", "wrist", "area, elbow", "area, wrist"],
        rows=rows[::-1],
        differences=[
            "Our models have colour cues, aligned boxes and a vote; the table flic has a row without them.",
            "Each is trained for one round, where the bundled model had six and the authors' twenty.",
        ],
        x=_MODES,
        x_label="modes",
    )
