"""The best pose in one set of heat maps, and the best poses through a clip."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from slempose.inference import cover_with_trees, decode_ensemble
from slempose.pose.calibration import TOLERANCE
from slempose.pose.crop import Placement, Points
from slempose.pose.heatmaps.maps import HeatMaps, values_at
from slempose.pose.heatmaps.springs import Springs

STEADINESS = 2.0
"""The weight of the edges between frames."""

_PEAKS = 4
_PAN_FRAMES = 5
_USUAL_STEP = 0.1  # of a joint between frames, in subject sizes
_LEAST_RADIUS = 1.5


@dataclass(frozen=True, eq=False)
class MapPose:
    """One subject's heat maps, where they lie in the picture, and the best pose in them alone."""

    maps: HeatMaps
    placement: Placement
    points: Points
    """(joints, 2), in cells."""

    @classmethod
    def decode(cls, maps: HeatMaps, springs: Springs, placement: Placement) -> Self:
        cells = springs.best_cells(maps.logs())
        return cls(maps, placement, maps.refined(cells[:, None], springs.bandwidth)[:, 0])

    @property
    def keypoints(self) -> Points:
        return self.placement.to_image(self.points)

    def certainty(self, springs: Springs) -> NDArray[np.float64]:
        """The share of each joint's map that is near enough to count as the same place."""
        return self.maps.mass_near(self.points, max(TOLERANCE * springs.size, _LEAST_RADIUS))


def decode_together(
    poses: Sequence[MapPose], springs: Springs, steadiness: float = STEADINESS
) -> list[MapPose]:
    """Consecutive frames, revised so that a joint leaps only where its maps insist.

    Each joint chooses among its own best place, its map's other peaks, and its places in the frames on
    either side. Springs and time edges make loops, so an ensemble of trees decodes them.
    """
    if len(poses) < 2:
        return list(poses)
    keypoints = np.array([pose.keypoints for pose in poses])
    # What all joints do together for some frames, as in a pan, is free.
    drifts = median_filter(np.median(np.diff(keypoints, axis=0), axis=1), (_PAN_FRAMES, 1), mode="mirror")
    earlier = np.concatenate([keypoints[:1], keypoints[:-1] + drifts[:, None]])
    later = np.concatenate([keypoints[1:] - drifts[:, None], keypoints[-1:]])
    candidates = np.array([_candidates(springs, *each) for each in zip(poses, earlier, later, strict=True)])
    scores = [
        np.log(values_at(pose.maps.chances, pose.maps.nearest_cells(points)))
        for pose, points in zip(poses, candidates, strict=True)
    ]
    edges = [(parent, joint) for joint, parent in enumerate(springs.parents) if parent >= 0]
    pair_scores = np.stack(
        [springs.pair_scores(b, candidates[:, b, None, :] - candidates[:, a, :, None]) for a, b in edges],
        axis=1,
    )
    placed = np.array(
        [each.placement.to_image(points) for each, points in zip(poses, candidates, strict=True)]
    )
    steps = placed[1:, :, None, :] - placed[:-1, :, :, None] - drifts[:, None, None, None]
    cell = np.median([np.sqrt(abs(np.linalg.det(pose.placement.to_source[:, :2]))) for pose in poses])
    time_scores = -steadiness * np.log1p((steps**2).sum(-1) / (_USUAL_STEP * springs.size * cell) ** 2)
    trees = cover_with_trees(np.array(scores), edges, pair_scores, time_scores)
    states = decode_ensemble(trees, method="dual_decomposition").states
    joints = np.arange(len(springs.parents))
    return [
        replace(pose, points=points[joints, chosen])
        for pose, points, chosen in zip(poses, candidates, states, strict=True)
    ]


def _candidates(springs: Springs, pose: MapPose, *neighbours: Points) -> Points:
    """(joints, candidates, 2), in cells."""
    borrowed = pose.maps.nearest_cells(pose.placement.from_image(np.stack(neighbours, axis=1)))
    others = pose.maps.refined(np.concatenate([pose.maps.peaks(_PEAKS), borrowed], axis=1), springs.bandwidth)
    return np.concatenate([pose.points[:, None], others], axis=1)
