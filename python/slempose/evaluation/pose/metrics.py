"""The pose metrics of the FLIC, Stickmen and VideoPose2 papers, on plain arrays.

Whatever is not labelled gives NaN, and is left out of every mean. Whatever is labelled but not
predicted is wrong.
"""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import InputError

Floats = NDArray[np.float64]
PcpVariant = Literal["strict", "loose", "public"]
PCP_VARIANTS: tuple[PcpVariant, ...] = get_args(PcpVariant)

SIZE_THRESHOLDS = np.arange(1.0, 21.0)
"""FLIC's curve: percent of the distance from left shoulder to right hip."""
PIXEL_THRESHOLDS = np.arange(15.0, 41.0)
"""VideoPose2's curve: pixels of its 370 x 333 crop."""


def joints_named(wanted: Sequence[str], names: Sequence[str], keypoints: Floats) -> Floats:
    """Poses (poses, names, 2) with the wanted joints in their order; NaN for those that they lack."""
    padded = np.pad(keypoints, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
    return padded[:, [names.index(name) if name in names else -1 for name in wanted]]


def joint_errors(predicted: ArrayLike, true: ArrayLike) -> Floats:
    """Distances between points shaped (..., 2); infinite where a labelled point was not predicted."""
    distances = np.linalg.norm(np.subtract(predicted, true), axis=-1)
    return np.where(np.isnan(true).any(-1), np.nan, np.where(np.isnan(distances), np.inf, distances))


def videopose_pixels(errors: Floats, torso_boxes: Floats) -> Floats:
    """Errors (subjects, joints) in the crop of VideoPose2: 370 pixels for 3.625 times the box's size."""
    sizes = np.sqrt((torso_boxes[:, 2:] - torso_boxes[:, :2]).prod(axis=1))
    return errors * (370 / (3.625 * sizes))[:, None]


def hits(errors: ArrayLike, thresholds: ArrayLike) -> Floats:
    """1 where an error is at most a threshold, else 0; shaped (..., thresholds)."""
    column = np.asarray(errors, np.float64)[..., None]
    return np.where(np.isnan(column), np.nan, column <= np.asarray(thresholds))


def accuracy_curve(errors: ArrayLike, thresholds: ArrayLike = SIZE_THRESHOLDS) -> Floats:
    """The percentage of all errors that are at most each threshold."""
    return 100 * np.nanmean(hits(np.ravel(errors), thresholds), axis=0)


def area_under(curve: Floats) -> Floats:
    """The trapezoid rule along the last axis, over even thresholds rescaled to [0, 1]."""
    return np.asarray(np.trapezoid(curve, axis=-1) / (curve.shape[-1] - 1))


def correct_parts(predicted: ArrayLike, true: ArrayLike, variant: str, *, unordered: bool = False) -> Floats:
    """1 for each stick, shaped (..., 2, 2), that counts towards PCP, else 0.

    Within half the true length must be: both ends ("strict"); their mean error ("loose"); or their
    mean error along the stick, and that across it ("public", the Stickmen evaluation). The last
    first turns a guess round if that fits better, and so do the others if `unordered`.
    """
    if variant not in PCP_VARIANTS:
        raise InputError(f"the PCP variant must be one of {', '.join(PCP_VARIANTS)}, not {variant!r}")
    guess, truth = np.asarray(predicted, np.float64), np.asarray(true, np.float64)
    if unordered or variant == "public":
        from_first_end = np.linalg.norm(truth - guess[..., :1, :], axis=-1, keepdims=True)
        turned = from_first_end[..., 1:, :] < from_first_end[..., :1, :]
        guess = np.where(turned, guess[..., ::-1, :], guess)
    axis = truth[..., 1, :] - truth[..., 0, :]
    length = np.linalg.norm(axis, axis=-1)
    misses = guess - truth
    if variant == "public":
        frame = np.stack([axis, axis[..., ::-1] * (1, -1)], axis=-1)
        correct = np.abs(misses @ frame).mean(-2).max(-1) < length**2 / 2
    else:
        distances = np.linalg.norm(misses, axis=-1)
        correct = (distances.max(-1) if variant == "strict" else distances.mean(-1)) <= length / 2
    return np.where(np.isnan(length), np.nan, correct)
