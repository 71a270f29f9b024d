"""The recipe of the bundled `deep`: a head on frozen DINOv2, then its calibration.

PEOPLE holds the whole-body data sets of docs/datasets.md, and SLEMPOSE_DATA holds FLIC. Repeat an interrupted
command to resume it. Each view takes 0.55 MB beside the output until the end.
"""

import logging
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

import slempose
from bench.people import FEW_JOINTS, Sets, calibrated, split, training_set
from slempose.backbones.spec import NetworkSpec
from slempose.jobs.job import Job
from slempose.jobs.train import checkpoint_folder
from slempose.pose.methods.deep import TOKENS, DeepModel, DeepOptions
from slempose.pose.networks.frozen import load_backbone
from slempose.pose.training.networks import heads
from slempose.pose.training.run import TrainingRun
from slempose.runtime import show_progress

SHARES = {"coco_train": 0.29, "lsp_extended": 0.26, "lsp_train": 0.09, "mpii": 0.14, "flic": 0.22}
EVERY_SCENE = 6


def thinned(training: Sets, views: int) -> Sets:
    """About one person for each view, since the backbone's time allows no more."""
    random, kept = np.random.default_rng(0), {}
    for name, data in training.items():
        people = [each for each in data.train if len(each.joints) >= FEW_JOINTS]
        rows = np.sort(random.permutation(len(people))[: round(SHARES.get(name, 0) * views)])
        kept[name] = replace(data, train=[people[row] for row in rows], scenes=data.scenes[::EVERY_SCENE])
    return kept


@click.command(help=__doc__)
@click.argument("people", type=click.Path(exists=True, path_type=Path))
@click.option("--out", required=True, type=Path)
@click.option("--views", default=20_000, help="Crops that the backbone describes.")
@click.option("--steps", default=3500, help="Of the head, with 16 views each.")
def main(people: Path, out: Path, views: int, steps: int) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    show_progress(True)
    (training, validation), fast = split(people), slempose.load_model("fast")
    backbone = load_backbone(NetworkSpec.find(DeepOptions().backbone))
    size = TOKENS * backbone.patch
    with Job() as job, checkpoint_folder(job, out, (views, steps)) as checkpoints:
        run = TrainingRun(checkpoints=checkpoints)
        heads.check_room(backbone, size, views, run)
        data = training_set(thinned(training, views), SHARES, fast.locator, size)
        graph = heads.train_head(backbone, data, views, steps, run)
        model = DeepModel(data.decoder(heads.SUBCELLS * TOKENS), graph, size, backbone.spec)
        calibrated(model.with_locator(fast.locator), validation).save(out)


if __name__ == "__main__":
    main()
