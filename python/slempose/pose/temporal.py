"""The contract of a model that decodes neighbouring frames together."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from slempose.io.images import Rgb
from slempose.pose.estimates import Estimate
from slempose.pose.model import PoseModel

Observation = TypeVar("Observation")


@dataclass(frozen=True, eq=False)
class Moment:
    """A frame between its neighbours, which are None at the ends of a scene."""

    previous: Rgb | None
    image: Rgb
    following: Rgb | None


class TemporalModel(PoseModel, Generic[Observation]):
    """`track` observes each subject once per frame, then decodes overlapping windows of observations."""

    context_frames: int = 4
    """The frames of context that a window gives each way. With 0, `track` estimates frame by frame."""
    block_frames: int = 24
    """The frames that a window decides. Their observations, and those of the context, are held at once."""

    @abstractmethod
    def observe(self, moment: Moment, box: NDArray[np.float64]) -> Observation:
        """The work on one frame, such as candidates and their scores. It runs on any thread."""

    @abstractmethod
    def decode(self, observations: Sequence[Observation]) -> Sequence[Estimate]:
        """An estimate for each of one or more consecutive frames. It must not change the observations."""

    def observe_all(self, moment: Moment, boxes: NDArray[np.float64]) -> list[Observation]:
        return [self.observe(moment, box) for box in boxes]
