"""A pose model whose part scores are a network's heat maps."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from slempose.errors import FormatError
from slempose.io.images import Rgb
from slempose.pose.boxes import Boxes
from slempose.pose.calibration import Calibration
from slempose.pose.crop import Placement
from slempose.pose.heatmaps.decoding import MapPose, decode_together
from slempose.pose.heatmaps.maps import HeatMaps
from slempose.pose.heatmaps.springs import Springs
from slempose.pose.model import Estimate
from slempose.pose.networks.framings import SubjectFraming, TorsoFraming
from slempose.pose.networks.lessons import Anatomy
from slempose.pose.networks.people import SURE, find_people
from slempose.pose.networks.windows import Window, brightened
from slempose.pose.temporal import Moment, TemporalModel

_WELL_RESOLVED = 0.3  # A subject that fills less of the picture's side gets a second, closer look.
_SUREST = 1e-4


class HeatMapModel(TemporalModel[MapPose]):
    any_skeleton: ClassVar[bool] = True

    def __init__(self, anatomy: Anatomy, size: int) -> None:
        self._anatomy = anatomy
        self._size = size
        self.skeleton = anatomy.skeleton
        self.limb_names = tuple(anatomy.skeleton.limbs)
        self.box_kind = anatomy.framing.kind

    @abstractmethod
    def _logits(self, pixels: Rgb) -> NDArray[np.float32]:
        """(joints, cells, cells) for a square crop of `_size` pixels."""

    def estimate(self, image: Rgb, box: Boxes) -> Estimate:
        return self._as_estimate(self._read_box(image, box))

    def observe(self, moment: Moment, box: Boxes) -> MapPose:
        return self._read_box(moment.image, box)

    def decode(self, observations: Sequence[MapPose]) -> list[Estimate]:
        return [self._as_estimate(each) for each in decode_together(observations, self._anatomy.springs)]

    def locate(self, image: Rgb) -> tuple[Boxes, NDArray[np.float64]]:
        framing = self._anatomy.framing
        if isinstance(framing, SubjectFraming):
            return self._locate_subject(image, framing)[None], np.ones(1)
        return find_people(image, lambda box: self._verify(image, box, framing))

    def confirm(self, image: Rgb, box: Boxes) -> tuple[Boxes, float] | None:
        framing = self._anatomy.framing
        verdict = self._verify(image, box, framing) if isinstance(framing, TorsoFraming) else None
        return verdict if verdict and verdict[1] >= SURE else None

    def _verify(self, image: Rgb, box: Boxes, framing: TorsoFraming) -> tuple[Boxes, float]:
        reading = self._read(image, framing.window(box), self._anatomy.springs)
        certainty = reading.certainty(self._anatomy.springs)
        return framing.corrected(box, reading.keypoints, certainty), framing.presence(certainty)

    def _locate_subject(self, image: Rgb, framing: SubjectFraming) -> Boxes:
        whole = Window.whole(image)
        box = framing.around(self._read(image, whole, self._anatomy.wide_springs).keypoints, whole.side)
        if Window.around(box).side < _WELL_RESOLVED * whole.side:
            closer = self._read(image, framing.window(box), self._anatomy.springs)
            box = framing.around(closer.keypoints, whole.side)
        return box

    def _read_box(self, image: Rgb, box: Boxes) -> MapPose:
        framing, springs = self._anatomy.framing, self._anatomy.springs
        window = framing.window(box)
        first = self._read(image, window, springs)
        better = framing.second_look(window, first.keypoints, first.certainty(springs))
        return first if better is None else self._read(image, better, springs)

    def _read(self, image: Rgb, window: Window, springs: Springs) -> MapPose:
        logits = self._logits(brightened(window.crop(image, self._size).image))
        if not np.isfinite(logits).all():
            raise FormatError("the model is damaged: its network gives NaN or infinity")
        return MapPose.decode(
            HeatMaps.from_logits(logits), springs, Placement(window.placement(logits.shape[-1]))
        )

    def _as_estimate(self, reading: MapPose) -> Estimate:
        certainty = reading.certainty(self._anatomy.springs).clip(_SUREST, 1 - _SUREST)
        return Estimate(reading.keypoints, np.log(certainty / (1 - certainty))[:, None])

    def fit_calibration(self, evidence: NDArray[np.float64], errors: NDArray[np.float64]) -> Calibration:
        return Calibration.adjusting(evidence, errors)
