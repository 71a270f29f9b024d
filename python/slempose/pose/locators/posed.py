"""A whole network model as another's locator: joints place a torso better than a person's box does."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.pose.boxes import ModelBoxKind
from slempose.pose.locators import Detections, Locator

if TYPE_CHECKING:
    from slempose.pose.model import PoseModel


@dataclass(eq=False)
class PoseLocator(Locator):
    kind: ClassVar[str] = "poses"
    is_final = True

    model: "PoseModel"
    box_kind: ModelBoxKind = "torso"

    def locate(self, image: Rgb) -> Detections:
        (boxes, scores), estimates = self.model.find(image)
        poses = self.model.assemble(estimates, boxes, np.ones(len(boxes)), (image.shape[1], image.shape[0]))
        return Detections(poses.boxes, scores)

    def giving(self, kind: ModelBoxKind) -> Locator:
        # A model that takes whole subjects checks and corrects the boxes itself.
        return self.model.locator if kind == "subject" == self.model.input_kind else super().giving(kind)

    def state(self) -> State:
        return self.model.archived()

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        from slempose.pose.registry import restore_model  # which lists this class

        model = restore_model(stored)
        return cls(model, model.box_kind)
