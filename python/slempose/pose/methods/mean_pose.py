"""The baseline that never looks at the picture."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.pose.arms.halves import Floats, in_box, in_image, labelled_points, with_all_joints
from slempose.pose.estimates import Estimate
from slempose.pose.examples import Example
from slempose.pose.model import PoseModel
from slempose.pose.training.options import MethodOptions
from slempose.pose.training.run import TrainingRun


class MeanPose(PoseModel):
    """The training set's mean pose, placed and scaled by the torso box."""

    method = "mean-pose"

    def __init__(self, points: Floats) -> None:
        self._points = points

    def estimate(self, image: Rgb, box: Floats) -> Estimate:
        return Estimate(in_image(self._points, box), np.zeros((len(self._points), 1)))

    @classmethod
    def fit(
        cls,
        training: Sequence[Example],
        validation: Sequence[Example],
        options: MethodOptions,
        run: TrainingRun,
    ) -> Self:
        # Fourteen numbers cannot overfit, so the validation people count too.
        examples = with_all_joints([*training, *validation])
        return cls(np.mean([in_box(labelled_points(each), each.box) for each in examples], axis=0))

    def state(self) -> State:
        return {"points": self._points}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        return cls(stored.array("points", (len(cls.skeleton.names), 2), np.float64))


MODEL = MeanPose
