"""MediaPipe Pose as a peer. Its CPU time for a whole still picture with a person is the unit "MP"."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from bench.harness import mediapipe_python
from slempose.datasets.pose.records import picture_key
from slempose.evaluation.pose.matching import match_by_joints
from slempose.evaluation.pose.predictions import Found, Predictions, rows_by_picture
from slempose.io.images import Rgb
from slempose.pose.crop import CropRegion
from slempose.pose.examples import Example, PoseDataset
from slempose.pose.pictures import pictures_of
from slempose.pose.skeleton import COCO_JOINTS
from slempose.runtime import progress

# The crops that served MediaPipe best on the training sides of FLIC and of JHMDB.
FOR_FILMS = CropRegion(half_width=1.8, above=1.4, below=2.8)
FOR_SPORT = CropRegion(half_width=2.2, above=2.0, below=4.0)
_LANDMARKS = [0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28]  # in the order of COCO_JOINTS


class MediaPipe:
    """A worker process in the pinned environment, for the length of a `with` block."""

    def __init__(self, *, video: bool = False) -> None:
        """With `video`, it follows the person from one picture to the next."""
        self._mode = "video" if video else "stills"

    def __enter__(self) -> Self:
        worker = Path(__file__).parent / "peers/mediapipe_worker.py"
        self._log = tempfile.TemporaryFile()
        self._process = subprocess.Popen(
            [mediapipe_python(), "-I", worker, self._mode],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()
        self._log.close()

    def find(self, image: Rgb, *, new_clip: bool = False) -> tuple[np.ndarray, float]:
        """Its one person as (17, 3) of x, y and visibility, or NaN; and the CPU seconds that it took."""
        self._process.stdin.write(b"%d %d %d\n" % (*image.shape[:2], new_clip) + image.tobytes())
        self._process.stdin.flush()
        if not (line := self._process.stdout.readline()):
            self._log.seek(0)
            raise RuntimeError(f"MediaPipe stopped:\n{self._log.read().decode()}")
        reply = json.loads(line)
        return np.array(reply["landmarks"] or np.full((33, 3), np.nan))[_LANDMARKS], reply["seconds"]

    def estimate(self, image: Rgb, box: np.ndarray, framing: CropRegion) -> tuple[np.ndarray, float]:
        """`find` in a crop around a torso box, which tells it whom to look at."""
        extent = 2 * framing.half_width, framing.above + framing.below
        crop = framing.crop(image, box, tuple(round(side * (box[2] - box[0])) for side in extent))
        marks, seconds = self.find(crop.image)
        marks[:, :2] = crop.to_image(marks[:, :2])
        return marks, seconds


def one_mp(images: Sequence[Rgb], rounds: int = 3) -> float:
    """In seconds. Pictures in which it finds nobody do not count, since it then does half the job."""
    with MediaPipe() as peer:
        shown = [image for image in images if np.isfinite(peer.find(image)[0]).all()]
        return min(sum(peer.find(image)[1] for image in shown) for _ in range(rounds)) / len(shown)


def predict_with_mediapipe(examples: Sequence[Example], framing: CropRegion = FOR_FILMS) -> Predictions:
    """In the given boxes."""
    by_row = {}
    with MediaPipe() as peer:
        for picture in progress(pictures_of(examples), "mediapipe"):
            image = picture.read()
            by_row |= {row: peer.estimate(image, examples[row].box, framing) for row in picture.rows}
    marks, seconds = map(np.array, zip(*(by_row[row] for row in range(len(examples))), strict=True))
    return Predictions.from_joints(
        "mediapipe", marks[..., :2], marks[..., 2], seconds.mean(), names=COCO_JOINTS
    )


def find_with_mediapipe(dataset: PoseDataset) -> Predictions:
    """On the whole test pictures."""
    chosen, rows = np.full((len(dataset.test), len(COCO_JOINTS), 3), np.nan), rows_by_picture(dataset.test)
    scenes, found, seconds = dataset.test_scenes, {}, 0.0
    with MediaPipe() as peer:
        for picture in progress(pictures_of(scenes), "mediapipe", len(scenes)):
            marks, spent = peer.find(picture.read())
            seconds += spent
            if np.isfinite(marks).all():
                key = picture_key(scenes[picture.rows[0]])
                found[key] = Found(marks[None, :, :2], marks[None, :, 2].mean(axis=1))
                columns = match_by_joints([dataset.test[row] for row in rows[key]], COCO_JOINTS, *found[key])
                chosen[[row for row, column in zip(rows[key], columns, strict=True) if column == 0]] = marks
    points, visibility, each = chosen[..., :2], chosen[..., 2], seconds / len(chosen)
    return Predictions.from_joints("mediapipe", points, visibility, each, names=COCO_JOINTS, found=found)
