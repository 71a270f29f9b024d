"""From a subject's box to the window that a network sees, and from what it sees back to a box."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from slempose.io.archive import State, Stored
from slempose.pose.boxes import Boxes, ModelBoxKind, bounds, overlaps, torso_boxes
from slempose.pose.crop import Points
from slempose.pose.networks.observations import Observation
from slempose.pose.networks.windows import Window

_SETTLED = 0.65  # overlap of a window with the one that its own result asks for
_ABOVE = 1.6  # torso widths from the top of the box that hold the head and raised arms
_TRUST_IN_BOX = 3.0
_AT_EDGE, _SEEN = 0.47, 0.3  # a share of the window from its middle; a certainty
_WIDENING, _SHIFT = 1.15, 0.1
_NEARLY_UPRIGHT = np.radians(10)


class Framing(ABC):
    name: ClassVar[str]
    box_kind: ClassVar[ModelBoxKind] = "subject"
    corrections: ClassVar[int] = 0
    """How often a locator's box is replaced by `next_box` before it is used."""

    @abstractmethod
    def window(self, box: Boxes, limit: Points) -> Window:
        """`limit` is the picture's width and height."""

    @abstractmethod
    def second_look(self, seen: Observation) -> Window | None:
        """A window that would show the subject better."""

    @abstractmethod
    def next_box(self, seen: Observation) -> Boxes: ...

    def presence(self, seen: Observation) -> float:
        return seen.presence

    def state(self) -> State:
        return asdict(self)  # type: ignore[call-overload]

    @classmethod
    @abstractmethod
    def from_state(cls, stored: Stored, joints: int) -> Self: ...


@dataclass(frozen=True, eq=False)
class ExtentFraming(Framing):
    """For any subject, and a network that tells where it ends. Training gives this one."""

    name = "extent"
    margin: float = 1.15
    """The window's side, in the longer sides of the box."""

    def window(self, box: Boxes, limit: Points) -> Window:
        return Window.around(bounds(box.reshape(2, 2).clip(0, limit - 1)), self.margin)

    def second_look(self, seen: Observation) -> Window | None:
        better = self.window(self.next_box(seen), seen.limit)
        return better if overlaps(better.square[None], seen.window.square[None]) < _SETTLED else None

    def next_box(self, seen: Observation) -> Boxes:
        return seen.box if seen.extent is None else seen.extent

    @classmethod
    def from_state(cls, stored: Stored, joints: int) -> Self:
        stored.check(1 <= stored.value("margin", float) <= 10, "its framing is out of range")
        return cls(stored.value("margin", float))


@dataclass(frozen=True, eq=False)
class TorsoFraming(Framing):
    """For upright people. Lengths are in widths of the torso box, from the middle of its top."""

    name = box_kind = "torso"
    corrections = 1
    below: float
    template: Points
    """(joints, 2): the mean pose."""
    firmness: Points
    """(joints, 2): the inverse variance about it; 0 for the limbs, which say little of the torso."""

    def window(self, box: Boxes, limit: Points) -> Window:
        width = box[2] - box[0]
        centre = np.array([(box[0] + box[2]) / 2, box[1] + width * (self.below - _ABOVE) / 2])
        return Window(centre, float(width * (_ABOVE + self.below)))

    def second_look(self, seen: Observation) -> Window | None:
        """A wider window if a limb reaches the edge of this one, as an arm stretched overhead does."""
        window = seen.window
        shares = (seen.keypoints[seen.certainty >= _SEEN] - window.centre) / window.side
        beyond = np.sign(shares) * (np.abs(shares) >= _AT_EDGE)
        if not beyond.any():
            return None
        towards = np.sign(beyond.sum(axis=0))
        return Window(window.centre + _SHIFT * window.side * towards, _WIDENING * window.side)

    def next_box(self, seen: Observation) -> Boxes:
        """The box that lays the mean pose over this one, by weighted least squares."""
        weights = self.firmness * seen.certainty[:, None] + 1e-9
        template_mean, mean = (np.average(each, 0, weights) for each in (self.template, seen.keypoints))
        arms = self.template - template_mean
        given = seen.box[2] - seen.box[0]
        width = ((weights * arms * (seen.keypoints - mean)).sum() + _TRUST_IN_BOX * given) / (
            (weights * arms**2).sum() + _TRUST_IN_BOX
        )
        width = np.clip(width, given / 2, given * 2)
        x, y = mean - width * template_mean
        return torso_boxes(x, y, width)

    def presence(self, seen: Observation) -> float:
        """How sure the network is of the head and trunk."""
        return float(np.average(seen.certainty, weights=self.firmness.min(axis=1) + 1e-9))

    @classmethod
    def from_state(cls, stored: Stored, joints: int) -> Self:
        template, firmness = (
            stored.array(name, (joints, 2), np.float64) for name in ("template", "firmness")
        )
        below = stored.value("below", float)
        stored.check(0 < below < 100 and firmness.min() >= 0, "its framing is out of range")
        return cls(below, template, firmness)


@dataclass(frozen=True, eq=False)
class JointsFraming(Framing):
    """For any subject, and a network that gives only joints."""

    name = "subject"
    corrections = 2
    margin: ClassVar[float] = 1.4
    growth: float
    """How much larger the labelled boxes are than the bounds of their joints."""
    least_share: float
    """The side of a small subject's box, as a share of the picture's."""
    axis: NDArray[np.float64] | None
    """Each joint's usual place along the body, if the subject may face any way."""

    def window(self, box: Boxes, limit: Points) -> Window:
        return Window.around(box, self.margin)

    def second_look(self, seen: Observation) -> Window | None:
        """The window turned with the subject, which the network knows best the right way up."""
        if self.axis is None:
            return None
        weights = seen.certainty + 1e-9
        x, y = (weights * (self.axis - np.average(self.axis, weights=weights))) @ seen.keypoints
        turn = float(np.arctan2(x, -y))
        return replace(seen.window, turn=turn) if abs(turn) > _NEARLY_UPRIGHT else None

    def next_box(self, seen: Observation) -> Boxes:
        low, high = bounds(seen.keypoints).reshape(2, 2)
        reach = (high - low) / 2 * max(self.growth, self.least_share * seen.limit.max() / (high - low).max())
        return np.concatenate([(low + high) / 2 - reach, (low + high) / 2 + reach])

    @classmethod
    def from_state(cls, stored: Stored, joints: int) -> Self:
        axis = stored.array("axis", (joints,), np.float64) if "axis" in stored else None
        framing = cls(stored.value("growth", float), stored.value("least_share", float), axis)
        stored.check(
            1 <= framing.growth <= 10 and 0 < framing.least_share <= 1, "its framing is out of range"
        )
        return framing


FRAMINGS = {each.name: each for each in (ExtentFraming, TorsoFraming, JointsFraming)}
