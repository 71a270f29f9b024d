"""CPS on Buffy: its cascade level by level, and what each cue adds."""

from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np

from slempose.evaluation.pose import evaluate_pose
from slempose.evaluation.pose.intervals import bootstrap
from slempose.evaluation.pose.metrics import correct_parts
from slempose.io.images import Rgb
from slempose.jobs.reproduce.pose_data import (
    THESIS,
    counting_people,
    read_data,
    require_training,
    training_run,
)
from slempose.jobs.reproduce.table import PaperRow, PaperTable, ReproduceSettings
from slempose.jobs.train import split_examples
from slempose.pose.cascade.channels import Channels
from slempose.pose.cascade.detectors import FOREARMS, States
from slempose.pose.cascade.levels import COVERED, GRIDS, refine, to_sticks
from slempose.pose.cascade.pruner import Pruner
from slempose.pose.limbs import grid
from slempose.pose.limbs.grid import Array
from slempose.pose.methods.cps.clique_training import fit_cliques
from slempose.pose.methods.cps.cliques import Cliques
from slempose.pose.methods.cps.cues import CUES
from slempose.pose.methods.cps.model import CascadedPictorialStructures
from slempose.pose.methods.cps.training import FEWEST_SUBJECTS, CpsOptions, CpsTrainer
from slempose.pose.model import PoseModel
from slempose.pose.registry import load_model
from slempose.pose.training.subjects import look_at

_SOURCE = f"{THESIS}, after Sapp, Toshev and Taskar, ECCV 2010"
_PUBLISHED_LEVELS = {
    0: (1200, 0, 100),
    1: (1140, 52.5, 76.6),
    3: (642, 95.6, 72.3),
    5: (671, 98.3, 70.5),
    7: (492, 99.7, 68.4),
}
_PUBLISHED_PS_AREA = 63.8
_PUBLISHED_CUES = {
    "geometry": ((), (65.1, None, None)),
    "geometry and regions": (("regions",), (67.6, None, None)),
    "geometry and contours": (("contours",), (68.2, None, None)),
    "geometry and colour": (("colour",), (69.9, None, None)),
    "all cues": (CUES, (73.5, 95.11, 67.02)),
}


def cascade(settings: ReproduceSettings) -> PaperTable:
    """The cascade of CPS, level by level, on Buffy."""
    model, test = _bundled(), read_data(settings, "buffy").test
    truths = grid.labelled_sticks(test)

    def measure(row: int, image: Rgb) -> list[Array]:
        responses, levels = model.pruner.prune(Channels.of(image, test[row].box))
        maps = responses.whole_parts()
        return [
            _level_figures(
                [states for states, _ in refine(before, level, maps)], level, truths[row], model.lengths
            )
            for level, before in enumerate([None, *levels[:-1]])
        ]

    rows = []
    for level, figures in enumerate(np.transpose(look_at(test, measure, "cascade"), (1, 2, 0, 3))):
        ours = [bootstrap(each, np.arange(len(test))) for each in figures]
        rows.append(
            PaperRow(
                "{}: {} x {} x {}".format(level, *GRIDS[level, ::-1]), ours, _PUBLISHED_LEVELS.get(level, ())
            )
        )
    return PaperTable(
        title=f"The states that reach each level of the cascade, on {len(test)} Buffy frames",
        source=_SOURCE,
        columns=["states per limb", "removed, %", "PCP of the best forearm"],
        rows=rows,
        differences=[
            "Counts are means over the limbs of the arms. PCP is public, and judges a state by its middle.",
            "Our detectors search only places and angles that occur in training, so level 0 is not full.",
            "Our levels are tuned to keep 99.8% of the true states, not 95%, and our lists are capped.",
            "Our detectors learnt from FLIC as well as Buffy, and read colour.",
        ],
        x=range(len(GRIDS)),
        x_label="level",
    )


def _level_figures(lists: list[States], level: int, truth: Array, lengths: Array) -> Array:
    """(figures, sides) of one subject."""
    counts = np.mean([[len(lists[part]) for part in arm] for arm in grid.ARMS], axis=1)
    best = []
    for part in FOREARMS:
        sticks = to_sticks(lists[part], level, lengths[part, lists[part][:, 0] * COVERED[level, 0]])
        best.append(100 * correct_parts(sticks, np.broadcast_to(truth[part], sticks.shape), "public").max())
    return np.array([counts, 100 * (1 - counts / GRIDS[level].prod()), best])


def cues(settings: ReproduceSettings) -> PaperTable:
    """What colour, contours and regions each add to CPS, on Buffy. Trains."""
    require_training(settings)
    bundled, buffy, options = _bundled(), read_data(settings, "buffy"), CpsOptions()
    flic = read_data(settings, "flic")
    with counting_people(settings):
        split = grid.with_all_sticks(*split_examples([flic, buffy]), FEWEST_SUBJECTS)
    run = training_run(settings, "cps-cues", split[0])
    trainer = CpsTrainer(*split, options, run)
    twins, _ = trainer.fit_detectors()
    samples = trainer.sample_cliques(Pruner(twins, bundled.pruner.cascade), bundled.pruner)

    def row(name: str, model: PoseModel, published: Sequence[float | None]) -> PaperRow:
        [result] = evaluate_pose(model, buffy)
        pcps = (result.pcp(limb, "public") for limb in ("upper_arm", "forearm"))
        return PaperRow(name, [result.area("wrist"), *pcps], published)

    rows = [row("ps", load_model("ps"), (_PUBLISHED_PS_AREA, None, None))]
    for name, (used, published) in _PUBLISHED_CUES.items():
        stage = run.stage(name, partial(fit_cliques, *samples, used, options.clique_rounds, run))
        model = CascadedPictorialStructures(bundled.pruner, Cliques.from_state(stage), bundled.lengths)
        rows.append(row(name, model, published))
    return PaperTable(
        title=f"CPS by the cues that its cliques see, on {len(buffy.test)} Buffy frames",
        source=_SOURCE,
        columns=["area under the curve", "PCP, upper arm", "PCP, forearm"],
        rows=rows,
        differences=[
            "Our area is the wrists', up to 20% of torso size. The paper states no range: compare gains.",
            "Every row but ps has the bundled detectors and cascade, and cliques that are trained here.",
            "Our detectors already read skin and clothing colour, so even 'geometry' is not blind to it.",
            "Our contours and regions come from a colour gradient at 160 x 160 pixels, not from Pb.",
        ],
    )


def _bundled() -> CascadedPictorialStructures:
    return cast(CascadedPictorialStructures, load_model("cps"))
