"""The locator of a model that looks for its one subject in the whole picture."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.pose.locators import Detections, Locator


@dataclass(frozen=True, eq=False)
class WholePicture(Locator):
    kind: ClassVar[str] = "whole-picture"

    margin: float
    """By which the model widens a box. Its box is that much smaller than the picture."""

    def locate(self, image: Rgb) -> Detections:
        middle, reach = np.array(image.shape[1::-1]) / 2 - 0.5, max(image.shape[:2]) / (2 * self.margin)
        return Detections(np.concatenate([middle - reach, middle + reach])[None], np.ones(1))

    def state(self) -> State:
        return {"margin": self.margin}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        stored.check(1 <= stored.value("margin", float) <= 10, "its locator is out of range")
        return cls(stored.value("margin", float))
