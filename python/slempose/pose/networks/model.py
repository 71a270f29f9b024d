"""A pose model whose part scores are a network's heat maps."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from slempose.backbones.graph import Floats, Graph
from slempose.backbones.runner import Runner
from slempose.io.images import Rgb
from slempose.pose.boxes import Boxes
from slempose.pose.calibration import Calibration
from slempose.pose.estimates import Estimate
from slempose.pose.explanation import Workings
from slempose.pose.heatmaps.decoding import decode_together
from slempose.pose.locators import Detections, Locator
from slempose.pose.locators.posed import PoseLocator
from slempose.pose.networks.architectures import SIDES
from slempose.pose.networks.decoder import Decoder
from slempose.pose.networks.observations import Observation
from slempose.pose.networks.screening import distinct_subjects, is_subject
from slempose.pose.networks.windows import Window, brightened
from slempose.pose.temporal import Moment, TemporalModel

_BATCH = 8  # Larger ones are no faster, and take memory.


class HeatMapModel(TemporalModel[Observation]):
    any_skeleton: ClassVar[bool] = True
    takes_negatives: ClassVar[bool] = True
    gives_next_box = True

    def __init__(self, decoder: Decoder, graph: Graph, size: int) -> None:
        self.decoder, self.network = decoder, Runner(graph)
        self.size = size
        """The side of the crops that it looks at."""
        self.skeleton = decoder.skeleton
        self.limb_names = tuple(decoder.skeleton.limbs)
        self.input_kind = decoder.framing.box_kind
        self.box_kind = "torso" if decoder.people else "subject"
        self.own_sides = len(graph.outputs) > 1
        self._subcells = _subcells(graph, len(self.skeleton.names))

    @abstractmethod
    def network_input(self, crops: Sequence[Rgb]) -> Floats:
        """What its graph takes for square crops of `size` pixels."""

    def find(self, image: Rgb) -> tuple[Detections, list[Estimate]]:
        """The locator proposes boxes. The network rejects or corrects each, and drops doubles."""
        framing = self.decoder.framing
        boxes, scores = self.locator.locate(image)
        if self.locator.is_final:
            return Detections(boxes, scores), self.estimate_all(image, boxes)
        seen = self._observe(image, boxes)
        chosen = [
            row
            for row, each in enumerate(seen)
            if is_subject(scores[row], framing.presence(each), self.decoder.certainty(each) * each.visible)
        ]
        seen, scores = [seen[row] for row in chosen], scores[chosen]
        for _ in range(framing.corrections):
            seen = self._observe(image, np.array([framing.next_box(each) for each in seen]))
        seen = self._looked_again(image, seen)
        scores = np.sqrt(scores * [framing.presence(each) for each in seen])
        kept = distinct_subjects(seen, scores)
        found = Detections(np.reshape([seen[row].box for row in kept], (-1, 4)), scores[kept])
        return found, [self.decoder.estimate(seen[row]) for row in kept]

    def locate(self, image: Rgb) -> Detections:
        return self.locator.locate(image) if self.locator.is_final else self.find(image)[0]

    def as_locator(self) -> Locator:
        return PoseLocator(self, self.box_kind)

    def estimate(self, image: Rgb, box: Boxes) -> Estimate:
        return self.estimate_all(image, box[None])[0]

    def estimate_all(self, image: Rgb, boxes: Boxes) -> list[Estimate]:
        return [
            self.decoder.estimate(each) for each in self._looked_again(image, self._observe(image, boxes))
        ]

    def observe(self, moment: Moment, box: Boxes) -> Observation:
        return self.observe_all(moment, box[None])[0]

    def observe_all(self, moment: Moment, boxes: Boxes) -> list[Observation]:
        return self._looked_again(moment.image, self._observe(moment.image, boxes))

    def decode(self, observations: Sequence[Observation]) -> list[Estimate]:
        poses = decode_together([each.pose for each in observations], self.decoder.springs)
        pairs = zip(observations, poses, strict=True)
        return [
            self.decoder.estimate(each if pose is each.pose else replace(each, pose=pose))
            for each, pose in pairs
        ]

    def workings(self, image: Rgb, box: Boxes) -> Workings:
        pose, names = self._looked_again(image, self._observe(image, box[None]))[0].pose, self.skeleton.names
        logs = pose.maps.logs()
        return Workings(
            scores=dict(zip(names, logs[:, None], strict=True)),
            placements=dict.fromkeys(names, pose.placement),
        )

    def fit_calibration(self, evidence: NDArray[np.float64], errors: NDArray[np.float64]) -> Calibration:
        return Calibration.adjusting(evidence, errors)

    def _looked_again(self, image: Rgb, seen: list[Observation]) -> list[Observation]:
        better = {
            row: window for row, each in enumerate(seen) if (window := self.decoder.framing.second_look(each))
        }
        if not better:
            return seen
        again = self._observe(image, np.array([seen[row].box for row in better]), [*better.values()])
        return [*(dict(enumerate(seen)) | dict(zip(better, again, strict=True))).values()]

    def _observe(self, image: Rgb, boxes: Boxes, windows: Sequence[Window] = ()) -> list[Observation]:
        limit = np.array(image.shape[1::-1], float)
        windows = windows or [self.decoder.framing.window(box, limit) for box in boxes]
        seen = []
        for first in range(0, len(boxes), _BATCH):
            crops = [
                brightened(each.crop(image, self.size).image) for each in windows[first : first + _BATCH]
            ]
            for row, (blocks, *coarse) in enumerate(
                zip(*self.network(self.network_input(crops)), strict=True), first
            ):
                side = len(blocks) * self._subcells
                maps = blocks.reshape(*blocks.shape[:2], -1, self._subcells, self._subcells).transpose(
                    2, 0, 3, 1, 4
                )
                visibility = coarse[0].transpose(2, 0, 1) if coarse else None
                seen.append(
                    Observation.of(
                        boxes[row],
                        windows[row],
                        limit,
                        self.decoder.springs,
                        maps.reshape(-1, side, side),
                        visibility,
                    )
                )
        return seen


def _subcells(graph: Graph, joints: int) -> int:
    """The cells a side that each position of the first output scores. A second output is visibility."""
    shapes = [graph.shapes()[name] for name in graph.outputs]
    if len(shapes) in (1, 2):
        maps = joints + len(SIDES) * (len(shapes) - 1)
        subcells = math.isqrt(shapes[0].channels // maps)
        coarse_fits = all(
            each.channels == joints + 1 and shapes[0].side % each.side == 0 for each in shapes[1:]
        )
        if coarse_fits and maps * subcells**2 == shapes[0].channels:
            return subcells
    raise ValueError("its network does not fit its skeleton")
