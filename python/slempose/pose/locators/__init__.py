"""Finding the subjects in a picture: the contract of a locator."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError
from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.pose.boxes import Boxes, ModelBoxKind, convert_boxes, to_subject


class Detections(NamedTuple):
    """Best first."""

    boxes: Boxes
    """(subjects, 4): x1, y1, x2, y2."""
    scores: NDArray[np.float64]
    """(subjects,), from 0 to 1."""


class Locator(ABC):
    """Finds the subjects in a picture. A model holds one, and saves it. Safe to share between threads.

    A new one implements `locate`. To be saved it also needs `kind`, `state` and `from_state`.
    """

    kind: ClassVar[str] = ""
    """Its name in files."""
    box_kind: ModelBoxKind = "subject"
    """What its boxes frame."""
    is_final: bool = False
    """True if a network model is to take its boxes as they are, and neither check nor correct them."""

    @abstractmethod
    def locate(self, image: Rgb) -> Detections: ...

    def region(self, box: Boxes) -> Boxes:
        """The box around the whole of the subject that one of its boxes frames."""
        return to_subject(box, self.box_kind)

    def scale(self, box: Boxes) -> float:
        """That subject's size in pixels: the longer side of its region."""
        region = self.region(box)
        return float((region[2:] - region[:2]).max())

    def giving(self, kind: ModelBoxKind) -> "Locator":
        """With its boxes converted to another kind."""
        return self if kind == self.box_kind else _Converted(self, kind)

    def archived(self) -> State:
        return {"kind": self.kind, "parameters": self.state()}

    def state(self) -> State:
        """All that decides its results."""
        raise InputError(f"a model with a {type(self).__name__} cannot be saved, since files hold no code")

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        """The inverse of `state`; checks every shape and range."""
        raise NotImplementedError


@dataclass(eq=False)
class _Converted(Locator):
    source: Locator
    box_kind: ModelBoxKind = "subject"

    def locate(self, image: Rgb) -> Detections:
        boxes, scores = self.source.locate(image)
        return Detections(convert_boxes(boxes, self.source.box_kind, self.box_kind), scores)

    def giving(self, kind: ModelBoxKind) -> Locator:
        return self.source.giving(kind)

    def archived(self) -> State:
        return self.source.archived()
