"""From a subject's box to the window that a network sees, and from a pose back to a box."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from slempose.io.archive import State, Stored
from slempose.pose.boxes import Boxes, ModelBoxKind, bounds, torso_boxes
from slempose.pose.crop import Points
from slempose.pose.examples import Example
from slempose.pose.networks.heading import heading
from slempose.pose.networks.windows import Window

_ABOVE, _BELOW = 1.6, 2.9  # torso widths from the top of the box that hold an upper body
_TRUNK = ("nose", "eye", "ear", "face", "neck", "shoulder", "belly", "hip")
_TRUST_IN_BOX = 3.0
_AT_EDGE, _SEEN = 0.47, 0.3  # a share of the window from its middle; a certainty
_WIDENING, _SHIFT = 1.15, 0.1
_SUBJECT_MARGIN = 1.4
_NEARLY_UPRIGHT = np.radians(10)


@dataclass(frozen=True, eq=False)
class TorsoFraming:
    """For upright people. Lengths are in widths of the torso box, from the middle of its top."""

    kind: ClassVar[ModelBoxKind] = "torso"
    below: float
    template: Points
    """(joints, 2): the mean pose."""
    firmness: Points
    """(joints, 2): the inverse variance about it; 0 for the limbs, which say little of the torso."""

    @classmethod
    def fit(cls, examples: Sequence[Example], names: Sequence[str]) -> Self:
        boxes = np.array([example.box for example in examples])
        necks, widths = np.column_stack([boxes[:, 0::2].mean(1), boxes[:, 1]]), boxes[:, 2] - boxes[:, 0]
        points = np.array([example.points(names) for example in examples])
        poses = np.ma.masked_invalid((points - necks[:, None]) / widths[:, None, None])
        lowest = float(np.quantile(poses[..., 1].max(axis=1).compressed(), 0.9))
        in_trunk = np.array([name.endswith(_TRUNK) for name in names])[:, None]
        firmness = in_trunk / (poses.var(axis=0).filled(np.inf) + 0.01)
        return cls(_BELOW if lowest < _BELOW else 1.15 * lowest, poses.mean(axis=0).filled(0), firmness)

    def window(self, box: Boxes) -> Window:
        width = box[2] - box[0]
        centre = np.array([(box[0] + box[2]) / 2, box[1] + width * (self.below - _ABOVE) / 2])
        return Window(centre, float(width * (_ABOVE + self.below)))

    @staticmethod
    def second_look(window: Window, keypoints: Points, certainty: NDArray[np.float64]) -> Window | None:
        """A wider window if a limb reaches the edge of this one, as an arm stretched overhead does."""
        shares = (keypoints[certainty >= _SEEN] - window.centre) / window.side
        beyond = np.sign(shares) * (np.abs(shares) >= _AT_EDGE)
        if not beyond.any():
            return None
        towards = np.sign(beyond.sum(axis=0))
        return Window(window.centre + _SHIFT * window.side * towards, _WIDENING * window.side)

    def corrected(self, box: Boxes, keypoints: Points, certainty: NDArray[np.float64]) -> Boxes:
        """The box that lays the mean pose over this one, by weighted least squares."""
        weights = self.firmness * certainty[:, None] + 1e-9
        template_mean, mean = (np.average(each, 0, weights) for each in (self.template, keypoints))
        arms = self.template - template_mean
        given = box[2] - box[0]
        width = ((weights * arms * (keypoints - mean)).sum() + _TRUST_IN_BOX * given) / (
            (weights * arms**2).sum() + _TRUST_IN_BOX
        )
        width = np.clip(width, given / 2, given * 2)
        x, y = mean - width * template_mean
        return torso_boxes(x, y, width)

    def presence(self, certainty: NDArray[np.float64]) -> float:
        """How sure the network is of the head and trunk."""
        return float(np.average(certainty, weights=self.firmness.min(axis=1) + 1e-9))

    def state(self) -> State:
        return asdict(self)

    @classmethod
    def from_state(cls, stored: Stored, joints: int) -> Self:
        template, firmness = (
            stored.array(name, (joints, 2), np.float64) for name in ("template", "firmness")
        )
        below = stored.value("below", float)
        stored.check(0 < below < 100 and firmness.min() >= 0, "its framing is out of range")
        return cls(below, template, firmness)


@dataclass(frozen=True, eq=False)
class SubjectFraming:
    """For any subject. The box is around the whole of it."""

    kind: ClassVar[ModelBoxKind] = "subject"
    growth: float
    """How much larger the labelled boxes are than the bounds of their joints."""
    least_share: float
    """The side of a small subject's box, as a share of the picture's."""
    axis: NDArray[np.float64] | None
    """Each joint's usual place along the body, if the subject may face any way."""

    @classmethod
    def fit(
        cls, examples: Sequence[Example], picture_sides: Sequence[int], axis: NDArray[np.float64] | None
    ) -> Self:
        sides = np.array([Window.around(example.outline()).side for example in examples])
        spans = [Window.around(bounds(np.array([*example.joints.values()]))).side for example in examples]
        growth = float(np.clip(np.median(sides / spans), 1, 10))
        return cls(growth, float(np.clip(np.quantile(sides / picture_sides, 0.05), 1e-3, 1)), axis)

    @staticmethod
    def window(box: Boxes) -> Window:
        return Window.around(box, _SUBJECT_MARGIN)

    def second_look(self, window: Window, keypoints: Points, certainty: NDArray[np.float64]) -> Window | None:
        """The window turned with the subject, which a network knows best the right way up."""
        turn = 0.0 if self.axis is None else heading(self.axis, keypoints, certainty)
        return replace(window, turn=turn) if abs(turn) > _NEARLY_UPRIGHT else None

    def around(self, keypoints: Points, picture_side: float) -> Boxes:
        low, high = bounds(keypoints).reshape(2, 2)
        reach = (high - low) / 2 * max(self.growth, self.least_share * picture_side / (high - low).max())
        return np.concatenate([(low + high) / 2 - reach, (low + high) / 2 + reach])

    def state(self) -> State:
        return asdict(self)

    @classmethod
    def from_state(cls, stored: Stored, joints: int) -> Self:
        axis = stored.array("axis", (joints,), np.float64) if "axis" in stored else None
        framing = cls(stored.value("growth", float), stored.value("least_share", float), axis)
        stored.check(
            1 <= framing.growth <= 10 and 0 < framing.least_share <= 1, "its framing is out of range"
        )
        return framing


AnyFraming = TorsoFraming | SubjectFraming
