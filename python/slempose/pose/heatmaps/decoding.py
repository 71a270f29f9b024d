"""The best pose in one set of heat maps, and the best poses through a clip."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from slempose.inference.loops import decode_loops
from slempose.pose.calibration import TOLERANCE
from slempose.pose.crop import Placement, Points
from slempose.pose.heatmaps.maps import HeatMaps, values_at
from slempose.pose.heatmaps.springs import Springs

STEADINESS = 2.0
"""The weight of the edges between frames."""

_PEAKS = 4
_SURE_ODDS = 200  # against any other peak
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
    poses: Sequence[MapPose],
    springs: Springs,
    steadiness: float = STEADINESS,
    sure: NDArray[np.bool_] | None = None,
) -> list[MapPose]:
    """Consecutive frames, revised so that a joint leaps only where its maps insist.

    Each joint chooses among its own best place, its map's other peaks, and its places in the frames on
    either side. Joints that are `sure`, (frames, joints), stay however far they have moved. By default
    those are the ones whose maps have a lone peak.
    """
    if len(poses) < 2:
        return list(poses)
    keypoints = np.array([pose.keypoints for pose in poses])
    # What all joints do together for some frames, as in a pan, is free.
    drifts = median_filter(np.median(np.diff(keypoints, axis=0), axis=1), (_PAN_FRAMES, 1), mode="mirror")
    earlier = np.concatenate([keypoints[:1], keypoints[:-1] + drifts[:, None]])
    later = np.concatenate([keypoints[1:] - drifts[:, None], keypoints[-1:]])
    candidates = np.array([_candidates(springs, *each) for each in zip(poses, earlier, later, strict=True)])
    if sure is None:
        sure = np.array([pose.maps.has_lone_peak(_SURE_ODDS) for pose in poses])
    candidates[sure] = candidates[sure, :1]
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
    states = _best_states(np.array(scores), edges, pair_scores, time_scores)
    joints = np.arange(len(springs.parents))
    return [
        replace(pose, points=points[joints, chosen])
        for pose, points, chosen in zip(poses, candidates, states, strict=True)
    ]


def _best_states(
    scores: Points, edges: Sequence[tuple[int, int]], pair_scores: Points, time_scores: Points
) -> NDArray[np.int64]:
    """(frames, joints), from scores by frame and joint, by frame and edge, and by step and joint."""
    frames, joints, count = scores.shape
    variables = np.arange(frames * joints).reshape(frames, joints)
    ends = [variables[:, edges], np.stack([variables[:-1], variables[1:]], axis=-1)]
    return decode_loops(
        scores.reshape(-1, count),
        np.concatenate([each.reshape(-1, 2) for each in ends]),
        np.concatenate([each.reshape(-1, count, count) for each in (pair_scores, time_scores)]),
    ).reshape(frames, joints)


def _candidates(springs: Springs, pose: MapPose, *neighbours: Points) -> Points:
    """(joints, candidates, 2), in cells."""
    borrowed = pose.maps.nearest_cells(pose.placement.from_image(np.stack(neighbours, axis=1)))
    others = pose.maps.refined(np.concatenate([pose.maps.peaks(_PEAKS), borrowed], axis=1), springs.bandwidth)
    return np.concatenate([pose.points[:, None], others], axis=1)
