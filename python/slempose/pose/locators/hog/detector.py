"""The second stage, and the detector as a whole."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose._core.hog import hog
from slempose.io.archive import State, Stored, read_archive, write_archive
from slempose.io.atomic import PathLike
from slempose.io.images import Rgb
from slempose.learning.boosting import BoostedTrees
from slempose.pose.boxes import Boxes, overlaps
from slempose.pose.crop import CropRegion, shrunk
from slempose.pose.locators import Detections, Locator
from slempose.pose.locators.hog.proposals import TEMPLATE_SHAPE, propose

BUNDLED_PATH = Path(__file__).parents[3] / "models" / "upper-body.detector"
PROPOSALS = 120
FEATURE_COUNT = 2 * 10 * 10 * 32 + 12 * 12 * 3 + 12 * 12 * 3

_KIND = "person detector"
_WINDOW = CropRegion(half_width=1.4, above=1.5, below=1.3)
_SIDE = 96
_FACE = np.s_[4:52, 24:72]
_HOG_LEVELS = 400
_SAME_PERSON = 0.3
_VOTING_OVERLAP = 0.4
_CONTAINED = 0.6
_MARGIN_PER_LOGIT = 3.0


def describe(image: Rgb, box: Boxes) -> NDArray[np.uint8]:
    """Coarse HOG and colour of head and shoulders, and fine HOG and colour of the face."""
    window = _WINDOW.crop(image, box, (_SIDE, _SIDE)).image
    face = np.ascontiguousarray(window[_FACE])
    gradients = np.concatenate([hog(window, 8), hog(face, 4)]).reshape(-1, 32)
    colours = [cv2.resize(each, (12, 12), interpolation=cv2.INTER_AREA) for each in (window, face)]
    colour = cv2.cvtColor(np.concatenate(colours), cv2.COLOR_RGB2YCrCb)
    # Brightness is relative to the window, so that exposure does not matter.
    colour[..., 0] = cv2.equalizeHist(np.ascontiguousarray(colour[..., 0]))
    return np.concatenate([cv2.convertScaleAbs(gradients, alpha=_HOG_LEVELS).ravel(), colour.ravel()])


def describe_all(image: Rgb, boxes: Boxes) -> NDArray[np.uint8]:
    return np.array([describe(image, box) for box in boxes], np.uint8).reshape(-1, FEATURE_COUNT)


@dataclass(frozen=True, eq=False)
class UpperBodyDetector(Locator):
    kind: ClassVar[str] = "hog"
    box_kind = "torso"

    template: NDArray[np.float32]
    trees: BoostedTrees
    threshold: float
    """The least margin of the trees that counts as a person."""

    def locate(self, image: Rgb) -> Detections:
        """Torso boxes, best first, and a score from 0.5 to 1 for each."""
        boxes, margins = self.candidates(image)
        found = margins >= self.threshold
        return Detections(
            boxes[found], 1 / (1 + np.exp((self.threshold - margins[found]) / _MARGIN_PER_LOGIT))
        )

    def candidates(self, image: Rgb) -> tuple[Boxes, NDArray[np.float64]]:
        """One box per place that looks at all like a person, with its margin, best first."""
        image, enlargement = _reduced(image)
        boxes = propose(image, self.template, PROPOSALS)
        boxes, margins = _merge(boxes, self.trees.margins(describe_all(image, boxes)).astype(float))
        return (boxes + 0.5) * enlargement - 0.5, margins

    def state(self) -> State:
        return {"template": self.template, "trees": self.trees.state(), "threshold": self.threshold}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        trees = BoostedTrees.from_state(stored.section("trees"), FEATURE_COUNT)
        return cls(stored.array("template", TEMPLATE_SHAPE), trees, stored.value("threshold", float))

    def save(self, path: PathLike) -> None:
        write_archive(path, _KIND, self.state())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return cls.from_state(read_archive(path, _KIND))


def bundled_detector() -> UpperBodyDetector:
    """Files of format version 1 hold no locator and get this one, so its file must never change."""
    return UpperBodyDetector.load(BUNDLED_PATH)


def _reduced(image: Rgb) -> tuple[Rgb, int]:
    """A large photo at the size that the windows need, and the factor that it shrank by."""
    factor = min(int(np.sqrt(image.shape[0] * image.shape[1]) / 640), *image.shape[:2])
    return (image, 1) if factor < 2 else (shrunk(image, factor), factor)


def _merge(boxes: Boxes, margins: NDArray[np.float64]) -> tuple[Boxes, NDArray[np.float64]]:
    """Greedy suppression, in which each winner's box is the weighted mean of those near it."""
    overlap = overlaps(boxes, boxes)
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    shared = overlap * (areas[:, None] + areas) / (1 + overlap)
    same = (overlap > _SAME_PERSON) | (shared > _CONTAINED * np.minimum(areas[:, None], areas))
    free = np.ones(len(boxes), bool)
    merged, winners = [], []
    for i in np.argsort(-margins, kind="stable"):
        if free[i]:
            voters = free & (overlap[i] > _VOTING_OVERLAP)
            weights = np.exp((margins[voters] - margins[i]) / _MARGIN_PER_LOGIT)
            merged.append(np.average(boxes[voters], axis=0, weights=weights))
            winners.append(i)
            free &= ~same[i]
    return np.array(merged).reshape(-1, 4), margins[winners]
