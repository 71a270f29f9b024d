"""MediaPipe Pose on a crop around a torso box. Its CPU time per person is the unit "MP"."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from bench.harness import mediapipe_python
from slempose.evaluation.pose.predictions import Predictions
from slempose.io.images import Rgb
from slempose.pose.crop import Framing
from slempose.pose.examples import Example
from slempose.pose.pictures import pictures_of
from slempose.runtime import progress

# The crops that served MediaPipe best on the training sides of FLIC and of JHMDB.
FOR_FILMS = Framing(half_width=1.8, above=1.4, below=2.8)
FOR_SPORT = Framing(half_width=2.2, above=2.0, below=4.0)
_LANDMARKS = [0, 11, 13, 15, 12, 14, 16]  # in the order of UPPER_BODY.names


class MediaPipe:
    """A worker process in the pinned environment, for the length of a `with` block."""

    def __enter__(self) -> Self:
        worker = Path(__file__).parent / "peers/mediapipe_worker.py"
        self._log = tempfile.TemporaryFile()
        self._process = subprocess.Popen(
            [mediapipe_python(), "-I", worker],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()
        self._log.close()

    def estimate(self, image: Rgb, box: np.ndarray, framing: Framing = FOR_FILMS) -> tuple[np.ndarray, float]:
        """(joints, 3) as x, y, visibility, NaN if nobody is found; and the CPU seconds it took."""
        extent = 2 * framing.half_width, framing.above + framing.below
        width, height = (round(side * (box[2] - box[0])) for side in extent)
        crop = framing.crop(image, box, (width, height))
        self._process.stdin.write(b"%d %d\n" % (height, width) + crop.image.tobytes())
        self._process.stdin.flush()
        if not (line := self._process.stdout.readline()):
            self._log.seek(0)
            raise RuntimeError(f"MediaPipe stopped:\n{self._log.read().decode()}")
        reply = json.loads(line)
        marks = np.array(reply["landmarks"] or np.full((33, 3), np.nan))[_LANDMARKS]
        marks[:, :2] = crop.to_image(marks[:, :2])
        return marks, reply["seconds"]


def predict_with_mediapipe(examples: Sequence[Example], framing: Framing = FOR_FILMS) -> Predictions:
    by_row = {}
    with MediaPipe() as peer:
        for picture in progress(pictures_of(examples), "mediapipe"):
            image = picture.read()
            by_row |= {row: peer.estimate(image, examples[row].box, framing) for row in picture.rows}
    replies = [by_row[row] for row in range(len(examples))]
    marks = np.array([found for found, _ in replies])
    seconds = float(np.mean([spent for _, spent in replies]))
    return Predictions.from_joints("mediapipe", marks[..., :2], marks[..., 2], seconds)
