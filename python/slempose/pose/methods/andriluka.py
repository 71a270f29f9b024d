"""Our re-implementation of Andriluka, Roth and Schiele, "Pictorial Structures Revisited" (CVPR 2009)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from slempose._core.shape_context import shape_context
from slempose.io.archive import State, Stored
from slempose.io.images import Rgb
from slempose.learning.boosting import WINDOW_RUN, BoostedTrees, balanced_weights
from slempose.pose.examples import Example
from slempose.pose.limbs.grid import labelled_sticks
from slempose.pose.limbs.model import MarginalLimbModel, Structure, TermWeights
from slempose.pose.limbs.prior import LimbPrior
from slempose.pose.limbs.samples import sample_windows
from slempose.pose.limbs.windows import CELL, WINDOWS, CellDescriptor, Cells, LimbWindow, Pixels, score_limbs
from slempose.pose.training.options import MethodOptions, option
from slempose.pose.training.run import TrainingRun

_CANNY_THRESHOLDS = (20, 60)  # The authors' 5 and 15, times the gain of Sobel's filter.
_LEAST_LIKELIHOOD = 1e-4
_BINS = np.arange(96).reshape(3, 2, 2, 8)  # Ring, below, right, orientation.


def _describe(grey: Pixels) -> Pixels:
    dx, dy = cv2.spatialGradient(grey)
    edges = cv2.Canny(dx, dy, *_CANNY_THRESHOLDS, L2gradient=True)
    return np.moveaxis(shape_context(edges, dx, dy, CELL), 0, -1)


SHAPE_CONTEXT = CellDescriptor(
    _describe,
    border=2,
    mirror_channels=_BINS[:, :, ::-1, -np.arange(8)].ravel().tolist(),
    turn_channels=_BINS[:, ::-1, ::-1].ravel().tolist(),
)


def _smoothed_grey(crop: Rgb) -> Pixels:
    return cv2.GaussianBlur(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), (0, 0), 0.8)


class _BoostedDetector:
    """The log of a pseudo-likelihood: the share of AdaBoost's votes by which the limb wins."""

    def __init__(self, stumps: BoostedTrees, window: LimbWindow) -> None:
        self.stumps = stumps
        self._window = window
        self._votes = max(float(np.abs(stumps.leaves).max(axis=1).sum()), 1e-9)
        upright = np.arange(_feature_count(window)).reshape(window.rows, window.columns, -1)
        # Where in the window each feature is read, when the window is turned or mirrored.
        self._places = [
            np.unravel_index(
                np.reshape([each, SHAPE_CONTEXT.mirrored(each)][: len(window.parts)], (-1, upright.size)),
                upright.shape,
            )
            for each in (upright, SHAPE_CONTEXT.turned(upright))
        ]

    def respond(self, cells: Pixels, turned: bool) -> Cells:
        height, width, channels = cells.shape
        rows, columns = height - self._window.rows + 1, width - self._window.columns + 1
        # Rows follow one another, so runs may cross their ends; the windows that do are dropped below.
        planes = np.zeros((channels + 1, height, width), np.uint8)
        planes[:channels] = np.moveaxis(cells, -1, 0)
        y, x, channel = self._places[turned]
        offsets = (channel * height + y) * width + x
        margins = self.stumps.window_margins(planes, offsets, np.arange(0, rows * width, WINDOW_RUN))
        margins = margins.reshape(len(offsets), -1)[:, : rows * width].reshape(-1, rows, width)
        return np.log(np.maximum(margins[..., :columns] / self._votes, _LEAST_LIKELIHOOD))


@dataclass(frozen=True, kw_only=True)
class AndrilukaOptions(MethodOptions):
    stumps: int = option(500, "AdaBoost's rounds for each limb.", least=1, most=10_000)
    rivals: int = option(5, "Wrong windows for each true limb.", least=1, most=32)


class Andriluka(MarginalLimbModel):
    """Boosted shape-context limb detectors, joined by Gaussian joints and decoded by sum-product."""

    method = "andriluka"
    options_class = AndrilukaOptions

    def __init__(self, stumps: Sequence[BoostedTrees], structure: Structure) -> None:
        self._detectors = [_BoostedDetector(*each) for each in zip(stumps, WINDOWS, strict=True)]
        self.structure = structure

    def score_states(self, crop: Rgb) -> Cells:
        return score_limbs(_smoothed_grey(crop), self._detectors, SHAPE_CONTEXT)

    @classmethod
    def fit_detectors(cls, training: Sequence[Example], options: AndrilukaOptions, run: TrainingRun) -> Self:
        def boost_all() -> State:
            samples: list[list[NDArray]] = [[] for _ in WINDOWS]
            for number, windows in sample_windows(
                training, SHAPE_CONTEXT, run, rivals=options.rivals, prepare=_smoothed_grey
            ):
                samples[number].append(windows.reshape(len(windows), -1))
            return {"stumps": [_boost(each, options, run).state() for each in samples]}

        prior = LimbPrior.fit(labelled_sticks(training), gaussian_angles=True)
        stumps = _read_stumps(run.stage("detectors", boost_all))
        return cls(stumps, Structure(prior, TermWeights(body=1.5, upper_arm=1.5, forearm=1.5)))

    def state(self) -> State:
        stumps = [detector.stumps.state() for detector in self._detectors]
        return {"stumps": stumps, "structure": self.structure.state()}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        return cls(_read_stumps(stored), Structure.from_state(stored.section("structure")))


def _feature_count(window: LimbWindow) -> int:
    return math.prod((window.rows, window.columns, _BINS.size))


def _boost(samples: list[NDArray], options: AndrilukaOptions, run: TrainingRun) -> BoostedTrees:
    rows = np.concatenate(samples)
    samples.clear()
    true = np.arange(len(rows)) % (options.rivals + 1) == 0
    run.report(f"boosting {options.stumps} stumps on {true.sum()} limbs and {(~true).sum()} other windows")
    return BoostedTrees.fit(
        rows,
        true,
        rounds=options.stumps,
        weights=balanced_weights(true),
        discrete=True,
        feature_share=0.08,
        seed=run.seed,
    )


def _read_stumps(stored: Stored) -> list[BoostedTrees]:
    sections = stored.sections("stumps")
    stored.check(len(sections) == len(WINDOWS), f"it has {len(sections)} limb detectors")
    return [
        BoostedTrees.from_state(section, _feature_count(window))
        for section, window in zip(sections, WINDOWS, strict=True)
    ]


MODEL = Andriluka
