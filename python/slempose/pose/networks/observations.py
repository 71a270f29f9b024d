"""What a network says of one window, in the picture's pixels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from slempose.backbones.graph import Floats
from slempose.errors import FormatError
from slempose.pose.boxes import Boxes, bounds
from slempose.pose.crop import Placement, Points
from slempose.pose.heatmaps.decoding import MapPose
from slempose.pose.heatmaps.maps import HeatMaps, values_at
from slempose.pose.heatmaps.springs import Springs
from slempose.pose.networks.windows import Window

_AT_EDGE, _BEYOND = 1.0, 0.15  # in cells; as a share of the window
_NEAR_PEAK = 3
_SURELY_THERE = 0.5


@dataclass(frozen=True, eq=False)
class Observation:
    box: Boxes
    window: Window
    limit: Points
    """The picture's width and height."""
    springs: Springs
    pose: MapPose
    edges: Boxes | None
    """Where the network says that the subject ends, in cells. Not all networks do."""
    visibility: Floats | None
    """Coarse logits: for each joint, that it can be seen there; and last, that a subject is present."""

    @classmethod
    def of(
        cls,
        box: Boxes,
        window: Window,
        limit: Points,
        springs: Springs,
        maps: Floats,
        visibility: Floats | None,
    ) -> Self:
        if not (np.isfinite(maps).all() and (visibility is None or np.isfinite(visibility).all())):
            raise FormatError("the model is damaged: its network gives NaN or infinity")
        joints, placement = len(springs.parents), Placement(window.placement(maps.shape[-1]))
        pose = MapPose.decode(HeatMaps.from_logits(maps[:joints], bounded=True), springs, placement)
        return cls(
            box,
            window,
            limit,
            springs,
            pose,
            _edges(maps[joints:]) if maps[joints:].size else None,
            visibility,
        )

    @cached_property
    def keypoints(self) -> Points:
        return self.pose.keypoints

    @cached_property
    def certainty(self) -> NDArray[np.float64]:
        return self.pose.certainty(self.springs)

    @cached_property
    def visible(self) -> NDArray[np.float64]:
        inside = ((self.keypoints >= -0.5) & (self.keypoints <= self.limit - 0.5)).all(axis=1)
        if self.visibility is None:
            return np.asarray(inside, np.float64)
        coarser = self.pose.maps.chances.shape[-1] // self.visibility.shape[-1]
        cells = self.pose.maps.nearest_cells(self.pose.points) // coarser
        return inside * expit(values_at(self.visibility[:-1], cells[:, None])[:, 0])

    @property
    def presence(self) -> float:
        return 1.0 if self.visibility is None else float(expit(self.visibility[-1].mean()))

    @cached_property
    def extent(self) -> Boxes | None:
        if self.edges is None:
            return None
        corners = self.pose.placement.to_image(self.edges.reshape(2, 2))
        sure = self.keypoints[self.visible * self.certainty >= _SURELY_THERE]
        return bounds(np.vstack([corners, sure]).clip(0, self.limit - 1))


def _edges(maps: Floats) -> Boxes:
    """From the maps of the left, top, right and bottom edge. One at the window's end lies beyond it."""
    cells = np.arange(maps.shape[-1])
    chances = np.exp(np.maximum(maps - maps.max(axis=(1, 2), keepdims=True), -30))
    profiles = np.stack([each.sum(axis=side % 2) for side, each in enumerate(chances)])
    weights = profiles * (np.abs(cells - profiles.argmax(axis=1)[:, None]) <= _NEAR_PEAK)
    edges = weights @ cells / weights.sum(axis=1)
    outwards = np.concatenate([-1.0 * (edges[:2] < _AT_EDGE), edges[2:] > cells[-1] - _AT_EDGE])
    return edges + _BEYOND * len(cells) * outwards
