"""The recipe of the bundled `fast`: its locator, then its network, then its calibration.

PEOPLE holds the whole-body data sets of docs/datasets.md, and SLEMPOSE_DATA holds FLIC. Repeat an interrupted
command to resume it. With `--start fast` both networks go on from the bundled weights.
"""

import logging
from pathlib import Path

import click
import numpy as np

import slempose
from bench.people import BOXING_EVERYONE, Sets, calibrated, mixed, split, training_set
from slempose.backbones.runner import Runner
from slempose.jobs.job import Job
from slempose.jobs.train import checkpoint_folder
from slempose.pose.examples import Scene
from slempose.pose.locators.network import NetworkLocator
from slempose.pose.methods.fast import FastModel
from slempose.pose.training.networks import fine_tuning, locating
from slempose.pose.training.networks.scenes import PackedScene, SceneAugmentation
from slempose.pose.training.networks.views import outline_of
from slempose.pose.training.run import TrainingRun
from slempose.pose.training.subjects import look_at
from slempose.runtime import show_progress

POSE_SHARES = {"coco_train": 0.3, "lsp_extended": 0.27, "lsp_train": 0.07, "mpii": 0.12, "flic": 0.24}
LOCATOR_SHARES = {"coco_train": 0.36, "voc": 0.4, "lsp_extended": 0.17, "lsp_train": 0.04, "mpii": 0.03}
AREA, LSP_AREA = 240**2, 190**2  # LSP's pictures are cut close around their person.
AREA_IN_USE, THRESHOLD = 220**2, 0.33


def train_locator(training: Sets, start: object, steps: int, run: TrainingRun) -> NetworkLocator:
    scenes: list[tuple[str, Scene]] = [
        (name, each) for name in LOCATOR_SHARES for each in training[name].scenes
    ]

    def pack(row: int, image: np.ndarray) -> PackedScene:
        name, scene = scenes[row]
        outlines = [outline_of(box, np.empty((0, 2))) for box in scene.extents]
        return PackedScene.of(image, outlines, name in BOXING_EVERYONE, LSP_AREA if "lsp" in name else AREA)

    weights = {
        name: [1 if len(each.extents) else 0.3 for each in data.scenes] for name, data in training.items()
    }
    if isinstance(start, NetworkLocator):
        graph = start.network.graph
    else:
        graph = locating.from_imagenet("timm/mobilenetv3_large_100.ra_in1k", run)
    packed = look_at([scene for _, scene in scenes], pack, "reading scenes")
    views = SceneAugmentation(size=graph.input.side, rotation=0, zoom=1.8)
    graph = locating.fit_boxes(graph, packed, mixed(weights, LOCATOR_SHARES), views, steps, run)
    return NetworkLocator(Runner(graph), AREA_IN_USE, THRESHOLD)


@click.command(help=__doc__)
@click.argument("people", type=click.Path(exists=True, path_type=Path))
@click.option("--out", required=True, type=Path)
@click.option(
    "--start",
    default="fast",
    help="A fast model. If its locator is not learnt, ImageNet's weights start one.",
)
@click.option("--steps", default=7600, help="Of the network, with 32 views each.")
@click.option("--locator-steps", default=2400, help="With 16 views each; 0 keeps the locator as it is.")
def main(people: Path, out: Path, start: str, steps: int, locator_steps: int) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    show_progress(True)
    (training, validation), earlier = split(people), slempose.load_model(start)
    with Job() as job, checkpoint_folder(job, out, (start, steps, locator_steps)) as checkpoints:
        run = TrainingRun(checkpoints=checkpoints)
        locator = (
            train_locator(training, earlier.locator, locator_steps, run) if locator_steps else earlier.locator
        )
        data = training_set(training, POSE_SHARES, locator, earlier.size)
        graph = fine_tuning.fine_tune(earlier.network.graph, earlier.skeleton.names, data, steps, run)
        calibrated(FastModel(data.decoder(earlier.size // 4), graph).with_locator(locator), validation).save(
            out
        )


if __name__ == "__main__":
    main()
