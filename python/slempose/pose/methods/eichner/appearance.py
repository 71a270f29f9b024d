"""Colour models of the four kinds of part in one picture, found before its pose is known.

Maps have one pixel per state of the limb grid, with the margin of `crop_subject`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.pose.limbs import grid
from slempose.pose.limbs.grid import Array
from slempose.pose.limbs.windows import CROP_SIDE, PIXELS_PER_STATE, WINDOWS, Pixels, to_crop

LimbMaps = NDArray[np.float32]
Bins = NDArray[np.int32]

SIDE = CROP_SIDE // PIXELS_PER_STATE
KINDS = len(WINDOWS)
_WIDTHS = (13, 9, 5, 4)
_LAB_STEPS = (26, 5, 5)
_LAB_BINS = (10, 24, 24)
_GRABCUT_SIDE = SIDE * 3 // 4
_GRABCUT_ROUNDS = 2
_SURE_BODY, _LIKELY_BODY, _POSSIBLE_BODY = 0.9, 0.2, 0.003
_DILATION = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (13, 13))
_SUM_TO_ONE = 1e3
_SHARES = (0, 1.01)  # The transfer's sums are held to 1 only by a penalty.


def colour_bins(crop: Rgb) -> Bins:
    lab = cv2.cvtColor(cv2.resize(crop, (SIDE, SIDE), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2Lab)
    steps = (lab.astype(np.int32) - (0, 68, 68)) // _LAB_STEPS
    return np.ravel_multi_index(tuple(np.moveaxis(steps, -1, 0)), _LAB_BINS, mode="clip").astype(np.int32)


def part_masks(sticks: Array) -> LimbMaps:
    """(kinds, rows, columns): 1 inside the rectangles of six sticks."""
    masks = np.zeros((KINDS, SIDE, SIDE), np.float32)
    ends = (to_crop(sticks) + 0.5) / PIXELS_PER_STATE - 0.5
    for mask, window, width in zip(masks, WINDOWS, _WIDTHS, strict=True):
        for part in window.parts:
            half = grid.across(grid.directions(sticks[part])) * width / 2
            corners = np.concatenate([ends[part] + half, ends[part, ::-1] - half])
            cv2.fillConvexPoly(mask, np.rint(corners).astype(np.int32), 1)
    return masks


def histograms(bins: Bins, weights: LimbMaps) -> Array:
    """One normalised colour histogram for each map of weights."""
    counts = np.array([np.bincount(bins.ravel(), each.ravel(), np.prod(_LAB_BINS)) for each in weights])
    return counts / (counts.sum(axis=1, keepdims=True) + 1e-9)


def posteriors(bins: Bins, parts: Array, masks: LimbMaps) -> Pixels:
    """(rows, columns, kinds): 255 p(colour | part) / (p(colour | part) + p(colour | elsewhere))."""
    elsewhere = histograms(bins, 1 - masks)
    return np.rint(255 * parts / (parts + elsewhere + 1e-9)).astype(np.uint8).T[bins]


@dataclass(frozen=True, eq=False)
class AppearanceModel:
    places: LimbMaps
    """(kinds, rows, columns): the location priors, each the mean of its parts' training masks."""
    transfer: Array
    """(kinds, kinds): each part's colours as a convex mix of the colours under all location priors."""

    @staticmethod
    def fit_places(sticks: Array) -> LimbMaps:
        places = sum(map(part_masks, sticks), np.zeros((KINDS, SIDE, SIDE), np.float32)) / len(sticks)
        return ((places + places[..., ::-1]) / 2).astype(np.float32)

    @classmethod
    def fit(cls, places: LimbMaps, pictures: Sequence[Bins], sticks: Array) -> Self:
        """Fits the transfer by least squares, to the histograms inside the labelled parts."""
        gram, target = np.zeros((KINDS, KINDS)), np.zeros((KINDS, KINDS))
        for bins, labelled in zip(pictures, sticks, strict=True):
            guessed = histograms(bins, places)
            gram += guessed @ guessed.T
            target += guessed @ histograms(bins, part_masks(labelled)).T
        root = np.linalg.cholesky(gram + 1e-9 * np.eye(KINDS))
        design = np.vstack([root.T, np.full(KINDS, _SUM_TO_ONE)])
        wanted = np.vstack([np.linalg.solve(root, target), np.full(KINDS, _SUM_TO_ONE)])
        return cls(places, np.array([nnls(design, column)[0] for column in wanted.T]))

    def foreground(self, crop: Rgb) -> Pixels:
        """1 on and near the person, by GrabCut from the location priors."""
        size = (_GRABCUT_SIDE, _GRABCUT_SIDE)
        body = cv2.resize(self.places.sum(axis=0), size, interpolation=cv2.INTER_AREA)
        zones = np.array([cv2.GC_BGD, cv2.GC_PR_BGD, cv2.GC_PR_FGD, cv2.GC_FGD], np.uint8)
        labels = zones[np.digitize(body, (_POSSIBLE_BODY, _LIKELY_BODY, _SURE_BODY))]
        if not 0.01 < np.mean(labels % 2) < 0.99:
            return np.ones((SIDE, SIDE), np.uint8)
        cv2.setRNGSeed(0)  # GrabCut starts from a random clustering.
        small = cv2.resize(crop, size, interpolation=cv2.INTER_AREA)
        cv2.grabCut(small, labels, None, None, None, _GRABCUT_ROUNDS, cv2.GC_INIT_WITH_MASK)
        return cv2.dilate(cv2.resize(labels % 2, (SIDE, SIDE), interpolation=cv2.INTER_NEAREST), _DILATION)

    def guess(self, bins: Bins) -> Array:
        """The parts' histograms, from their usual places alone."""
        return self.transfer @ histograms(bins, self.places)

    def state(self) -> State:
        return {"places": self.places, "transfer": self.transfer}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        places = stored.array("places", (KINDS, SIDE, SIDE), within=_SHARES)
        return cls(places, stored.array("transfer", (KINDS, KINDS), np.float64, within=_SHARES))
