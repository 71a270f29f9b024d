"""Accuracy of the upper-body detector, and the recipe of the bundled one.

python -m bench.detector [--detector FILE]
python -m bench.detector --train --detector python/slempose/models/upper-body.detector
"""

import argparse
import logging
from pathlib import Path

import numpy as np

from bench.harness import data_folder
from slempose.datasets import read_pose_dataset
from slempose.io.images import find_images, read_image
from slempose.jobs.job import Job
from slempose.jobs.train import checkpoint_folder, split_examples
from slempose.pose.boxes import overlaps
from slempose.pose.locators.hog.detector import BUNDLED_PATH, UpperBodyDetector
from slempose.pose.locators.hog.training import train_detector
from slempose.pose.training.run import TrainingRun
from slempose.runtime import map_parallel

# ImageNet's animal classes from the birds on; fish are usually held by somebody.
FIRST_ANIMAL, LAST_ANIMAL = "n01514668", "n02510456"


def unseen_negatives(data: Path) -> list[Path]:
    return find_images(data / "no_people")[2::3]


def train(data: Path, out: Path) -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    unseen = set(unseen_negatives(data))
    negatives = [path for path in find_images(data / "no_people") if path not in unseen]
    negatives += [
        path for path in find_images(data / "negatives/imagenet") if FIRST_ANIMAL <= path.name < LAST_ANIMAL
    ]
    with Job() as job, checkpoint_folder(job, out, negatives) as checkpoints:
        run = TrainingRun(checkpoints=checkpoints, negatives=negatives)
        train_detector(*split_examples([data / "flic", data / "buffy"]), run).save(out)


def measure(data: Path, detector: UpperBodyDetector) -> None:
    def detect(path: Path) -> np.ndarray:
        return detector.locate(read_image(path))[0]

    for name in ("flic", "buffy"):
        test = read_pose_dataset(data / name).test
        paths = sorted({example.image for example in test})
        found = dict(zip(paths, map_parallel(detect, paths), strict=True))
        best = np.array([overlaps(each.box[None], found[each.image]).max(initial=0) for each in test])
        print(
            f"{name}, {len(test)} test people: "
            f"{np.mean(best >= 0.3):.1%} found at overlap 0.3, {np.mean(best >= 0.5):.1%} at 0.5"
        )
    fired = [len(boxes) > 0 for boxes in map_parallel(detect, unseen_negatives(data))]
    print(f"unseen pictures without people: fires on {sum(fired)} of {len(fired)} ({np.mean(fired):.1%})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--detector", type=Path, default=BUNDLED_PATH)
    parser.add_argument(
        "--train", action="store_true", help="train one and save it there, instead of measuring"
    )
    arguments = parser.parse_args()
    if arguments.train:
        train(data_folder(), arguments.detector)
    else:
        measure(data_folder(), UpperBodyDetector.load(arguments.detector))
