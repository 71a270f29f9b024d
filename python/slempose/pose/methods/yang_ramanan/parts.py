"""The eighteen points of an upper body, and what labels say of their scale and types."""

import numpy as np
from numpy.typing import NDArray

from slempose.learning.clustering import k_means
from slempose.pose.arms.halves import Floats, labelled_points
from slempose.pose.examples import Example

_SIDE = ("shoulder", "mid_upper_arm", "elbow", "mid_forearm", "wrist", "chest", "waist", "hip")
NAMES = ("nose", "neck", *(f"{side}_{part}" for side in ("left", "right") for part in _SIDE))
PARENTS = (-1, 0, 1, 2, 3, 4, 5, 2, 7, 8, 1, 10, 11, 12, 13, 10, 15, 16)
PARTS = len(PARENTS)
NECK = 1
JOINT_PARTS = [0, 2, 4, 6, 10, 12, 14]
"""The part that is each joint of the skeleton."""
MIRROR_ORDER = [0, 1, *range(10, 18), *range(2, 10)]
_HIP_SPAN, _TORSO_LENGTH = 0.65, 1.6


def labelled_parts(example: Example) -> Floats:
    """(parts, 2), in pixels."""
    nose, *arms = labelled_points(example)
    shoulders = np.array(arms[::3])
    points = [nose, shoulders.mean(axis=0)]
    for (shoulder, elbow, wrist), hip in zip((arms[:3], arms[3:]), _hips(example, shoulders), strict=True):
        points += [shoulder, (shoulder + elbow) / 2, elbow, (elbow + wrist) / 2, wrist]
        points += list(np.linspace(shoulder, hip, 4)[1:])
    return np.array(points)


def _hips(example: Example, shoulders: Floats) -> Floats:
    """The hip below each shoulder. Unlabelled ones are put at the end of the torso stick, or of the box."""
    across = shoulders[0] - shoulders[1]
    hips = example.points(["left_hip", "right_hip"])
    if not np.isnan(hips).any():
        return hips if (hips[0] - hips[1]) @ across >= 0 else hips[::-1]
    waist = example.segments(["torso"])[0, 1]
    if np.isnan(waist).any():
        waist = shoulders.mean(axis=0) + np.array([0, _TORSO_LENGTH * (example.box[2] - example.box[0])])
    return waist + np.outer([0.5, -0.5], _HIP_SPAN * across)


def offsets(points: NDArray[np.number]) -> Floats:
    """From (..., parts, 2) to (..., parts - 1, 2): each part but the root, as seen from its parent."""
    return np.subtract(points[..., 1:, :], points[..., PARENTS[1:], :], dtype=float)


def body_levels(points: Floats) -> Floats:
    """The log of each person's size over the median person's. An upper quantile ignores foreshortening."""
    lengths = np.linalg.norm(offsets(points), axis=-1) + 1e-3
    levels = np.quantile(np.log(lengths / np.median(lengths, axis=0)), 0.75, axis=1)
    return levels - np.median(levels)


def cluster_types(points: Floats, count: int, random: np.random.Generator) -> NDArray[np.intp]:
    """(people, parts): each part's type, by where its neighbours in the tree lie."""
    edges = offsets(points)
    types = []
    for part in range(PARTS):
        touching = [child - 1 for child in range(1, PARTS) if part in (child, PARENTS[child])]
        types.append(k_means(edges[:, touching].reshape(len(points), -1), count, random))
    return np.column_stack(types)
