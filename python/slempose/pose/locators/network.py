"""A learnt locator: a network gives a score and a box at every eighth pixel (Tian et al., ICCV 2019)."""

from dataclasses import dataclass
from typing import ClassVar, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from slempose.backbones.graph import Graph, Shape
from slempose.backbones.runner import Runner, network_input
from slempose.errors import FormatError
from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.pose.boxes import Boxes, merge_overlapping
from slempose.pose.locators import Detections, Locator
from slempose.pose.networks.windows import brightened

MOST_AREA = 2048**2
STRIDE = 8
UNIT = 32
"""The network gives the logarithm of the distance to each side of the box, in this many pixels."""

_COARSEST = 32
_MOST_CANDIDATES = 1000
_LONGEST = 4  # side of the network's input, in sides of a square of its area
_SAME_SUBJECT = 0.55


@dataclass(frozen=True, eq=False)
class NetworkLocator(Locator):
    kind: ClassVar[str] = "network"
    box_kind = "subject"

    network: Runner
    area: float
    """The pixels that a picture is resized to."""
    threshold: float

    def locate(self, image: Rgb) -> Detections:
        limit = np.array(image.shape[1::-1])
        size = fitted_size(limit, self.area)
        pixels = brightened(resized(image, size))
        padding = [(0, -length % _COARSEST) for length in pixels.shape[:2]]
        outputs = self.network(network_input([np.pad(pixels, [*padding, (0, 0)])]))[0][0]
        if not np.isfinite(outputs).all():
            raise FormatError("the model is damaged: its locator gives NaN or infinity")
        scores = expit(outputs[..., 0].astype(np.float64))
        rows, columns = np.nonzero(scores >= 0.5 * self.threshold)  # The weaker ones only vote.
        best = np.argsort(-scores[rows, columns], kind="stable")[:_MOST_CANDIDATES]
        rows, columns = rows[best], columns[best]
        centres = STRIDE * (np.column_stack([columns, rows]) + 0.5)
        reaches = UNIT * np.exp(outputs[rows, columns, 1:].clip(-5, 5))
        corners = np.stack([centres - reaches[:, :2], centres + reaches[:, 2:]], axis=1).clip(0, size)
        boxes: Boxes = (corners * limit / size - 0.5).reshape(-1, 4)
        whole = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
        boxes, scores = merge_overlapping(boxes[whole], scores[rows, columns][whole], _SAME_SUBJECT)
        return Detections(boxes[scores >= self.threshold], scores[scores >= self.threshold])

    def state(self) -> State:
        return {"network": self.network.graph.state(), "area": self.area, "threshold": self.threshold}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        graph = Graph.from_state(stored.section("network"))
        area, threshold = stored.value("area", float), stored.value("threshold", float)
        gives = [graph.shapes()[name] for name in graph.outputs]
        stored.check(
            graph.input.channels == 3 and gives == [Shape(5, graph.input.side // STRIDE)],
            "its locator gives no boxes",
        )
        stored.check(_COARSEST**2 <= area <= MOST_AREA and 0 < threshold < 1, "its locator is out of range")
        return cls(Runner(graph), area, threshold)


def fitted_size(limit: NDArray[np.int64], area: float) -> NDArray[np.int64]:
    """The width and height of a picture that is resized to `area` pixels, or fewer if it is a long strip."""
    scale = min(np.sqrt(area / limit.prod()), _LONGEST * np.sqrt(area) / limit.max())
    return np.maximum(1, np.round(scale * limit)).astype(np.int64)


def resized(image: Rgb, size: NDArray[np.int64]) -> Rgb:
    # Averaging by a whole factor is many times faster than by any other.
    if (factor := int((image.shape[1::-1] / size).min() / 1.4)) > 1:
        image = cv2.resize(image, None, None, 1 / factor, 1 / factor, cv2.INTER_AREA)
    shrinks = image.shape[1] > size[0]
    return np.asarray(
        cv2.resize(image, size.tolist(), None, 0, 0, cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    )
