"""Which way a subject faces, from its joints alone."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from slempose.pose.crop import Points


def body_axis(poses: Points, mirror_order: Sequence[int]) -> NDArray[np.float64]:
    """Each joint's usual place along the longest direction of (poses, joints, 2), NaN where not labelled.

    The end with the first joint, usually the head, is positive. Twins get the same place, so that a pose
    with its sides confused still has the right heading.
    """
    known = np.ma.masked_invalid(poses)
    centred = (known - known.mean(axis=1, keepdims=True)).filled(0)
    centred /= np.linalg.norm(centred, axis=(1, 2), keepdims=True).clip(1e-9)
    rows = (centred + centred[:, mirror_order]).swapaxes(1, 2).reshape(-1, poses.shape[1])
    axis = np.linalg.eigh(rows.T @ rows).eigenvectors[:, -1]
    return axis if axis[0] >= 0 else -axis


def heading(axis: NDArray[np.float64], points: Points, certainty: NDArray[np.float64] | float = 1.0) -> float:
    """The clockwise turn from straight up to the body's axis, in radians, by weighted least squares."""
    weights = np.where(np.isnan(points[:, 0]), 0, certainty + 1e-9)
    x, y = (weights * (axis - np.average(axis, weights=weights))) @ np.nan_to_num(points)
    return float(np.arctan2(x, -y))
