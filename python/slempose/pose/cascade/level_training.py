"""Training the cascade level by level on the filtering loss, and tuning its thresholds on held-out data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from slempose._core import limb_cascade as _kernels
from slempose._core.subgradient import Descent
from slempose.io.archive import State
from slempose.pose.cascade.detectors import ScoreMap, States
from slempose.pose.cascade.levels import (
    COVERED,
    Cascade,
    Geometry,
    Level,
    Scores,
    Survivors,
    refine,
)
from slempose.pose.limbs import grid
from slempose.pose.limbs.grid import PARTS, Array
from slempose.pose.limbs.prior import LimbPrior
from slempose.pose.training.run import TrainingRun
from slempose.runtime import map_parallel

_EPOCHS = 2
_STEP = 0.05
_SHRINKAGE = 0.01
_AVERAGING = 1
_DETECTOR_GAIN = 4.0
# Detectors that fit a few subjects perfectly have far wider scores, and deserve no more trust for that.
_WIDEST_SCORE_SPAN = 12.0
_PLACE_GAIN = 0.5
_SMOOTHING_CELLS = 1.2
# Head and torso vary little, and the torso's list multiplies the cost of three edges.
_LIST_SHARES = np.array([0.12, 0.12, 1, 1, 1, 1])


@dataclass(eq=False)
class LevelSample:
    """One labelled person on their way through the cascade."""

    maps: Sequence[ScoreMap]
    truth: NDArray[np.int64]
    """(parts, 3) on the finest grid."""
    survivors: list[Survivors] | None = None

    def find_truth(self, level: int) -> tuple[list[tuple[States, Scores]], list[int | None]]:
        """The level's lists, and the position of the true state in each unless it was pruned."""
        lists = refine(self.survivors, level, self.maps)
        found = [
            np.flatnonzero((states == true).all(axis=1))
            for (states, _), true in zip(lists, self.truth // COVERED[level], strict=True)
        ]
        return lists, [int(each[0]) if len(each) else None for each in found]


def fit_cascade(
    sticks: Array,
    learning: Sequence[LevelSample],
    tuning: Sequence[LevelSample],
    kept_share: float,
    most_states: int,
    run: TrainingRun,
) -> Cascade:
    """`sticks` are all training labels. Weights are learnt on `learning`, and thresholds set on `tuning`."""
    geometry = Geometry(LimbPrior.fit(sticks).rests.astype(np.float32), _score_ranges(learning))
    poses = grid.nearest_states(grid.with_mirror_images(sticks))
    limits = np.ceil(most_states * _LIST_SHARES).astype(np.int32)
    levels = []
    for number, model in enumerate(geometry.models):

        def fit(number: int = number, model: _kernels.LevelModel = model) -> State:
            weights = _counted_weights(model, number, poses, geometry)
            weights = _minimise_filtering_loss(model, number, weights, learning, run)
            return vars(Level(weights, tune_alphas(model, number, weights, tuning, kept_share), limits))

        levels.append(Level.from_state(run.stage(f"level {number}", fit), model))
        samples = [*learning, *tuning]
        kept = list(map_parallel(partial(advance, model, number, levels[-1]), samples))[len(learning) :]
        sizes = np.mean([[len(part.states) for part in each.survivors or ()] for each in tuning], axis=0)
        run.report(
            f"level {number}: {sizes.round()} states hold {100 * np.mean(kept, 0).round(2)}% of the truth"
        )
    return Cascade(geometry, levels)


def _score_ranges(samples: Sequence[LevelSample]) -> Scores:
    """From what most true limbs exceed, to what the best states of few pictures do."""
    ranges = []
    for part in range(PARTS):
        true = np.array([each.maps[part].at(each.truth[part]) for each in samples], np.float32)
        high = np.quantile([float(each.maps[part].scores.max()) for each in samples], 0.98)
        low = np.quantile(np.append(true[true > -np.inf], high), 0.005)
        ranges.append((low - 0.5, high))
    return np.array(ranges, np.float32)


def _counted_weights(
    model: _kernels.LevelModel, level: int, poses: NDArray[np.int64], geometry: Geometry
) -> Scores:
    """Where descent starts: smoothed log frequencies of the labels, and a line through the score bins."""
    features = np.array([model.features(pose, [0.0] * PARTS) for pose in (poses // COVERED[level]).tolist()])
    shapes = model.table_shapes()
    starts = np.cumsum([0] + [rows * columns for rows, columns in shapes])
    weights = np.zeros((PARTS, starts[-1]), np.float32)
    for part, parent in enumerate(grid.PARENTS):
        counts = np.bincount(features[:, part][features[:, part] >= 0], minlength=starts[-1]).astype(float)
        scores, angles, places, offsets, both_angles = (
            table.reshape(shape) for table, shape in zip(np.split(counts, starts[1:-1]), shapes, strict=True)
        )
        low, high = geometry.score_ranges[part]
        tables = [
            _DETECTOR_GAIN * np.linspace(-min(high - low, _WIDEST_SCORE_SPAN), 0, scores.size),
            _log_shares(angles, 0.6, "wrap") * (parent < 0),
            _log_shares(places, 0.6, "nearest") * _PLACE_GAIN,
            _log_shares(offsets, _SMOOTHING_CELLS * len(offsets) / 32, "nearest"),
            _log_shares(both_angles, 0.7, "wrap", axis=1),
        ]
        weights[part] = np.concatenate([table.ravel() for table in tables])
    return weights


def _log_shares(counts: Array, sigma: float, border: str, axis: int | None = None) -> Array:
    smooth = (
        gaussian_filter(counts, sigma, mode=border)
        + 0.1 * gaussian_filter(counts, 3 * sigma, mode=border)
        + 0.1
    )
    return np.log(
        smooth / smooth.sum(axis=axis, keepdims=True) * (smooth.size if axis is None else len(smooth))
    )


def _minimise_filtering_loss(
    model: _kernels.LevelModel, level: int, start: Scores, samples: Sequence[LevelSample], run: TrainingRun
) -> Scores:
    """The weights are regularised towards `start`."""
    random = run.random(f"level {level}")
    order = np.concatenate([random.permutation(len(samples)) for _ in range(_EPOCHS)])
    descent = Descent(order, np.full(len(order), _STEP), _SHRINKAGE, _AVERAGING)
    lists, truths = zip(*map_parallel(partial(_with_truth_put_back, level=level), samples), strict=True)
    weights, losses = model.minimise_filtering_loss(lists, truths, start, descent)
    run.report(f"level {level}: filtering loss by epoch {losses.reshape(_EPOCHS, -1).mean(axis=1).round(3)}")
    return weights


def _with_truth_put_back(sample: LevelSample, level: int) -> tuple[list[tuple[States, Scores]], list[int]]:
    lists, found = sample.find_truth(level)
    for part, own in enumerate(sample.maps):
        if found[part] is None:
            state = (sample.truth[part, None] // COVERED[level]).astype(np.int32)
            _, score = _kernels.refine(
                state, (1, 1, 1), COVERED[level].tolist(), own.scores, own.top, own.left
            )
            states, scores = lists[part]
            lists[part] = np.concatenate([states, state]), np.append(scores, score.max(initial=-np.inf))
    return lists, [
        len(states) - 1 if at is None else at for at, (states, _) in zip(found, lists, strict=True)
    ]


def tune_alphas(
    model: _kernels.LevelModel, level: int, weights: Scores, samples: Sequence[LevelSample], kept_share: float
) -> Scores:
    """Per part, the largest alpha that keeps `kept_share` of the true states that reach this level."""

    def largest_alphas(sample: LevelSample) -> list[float]:
        lists, found = sample.find_truth(level)
        margins = [values - values.max() for values in model.max_marginals(weights, lists)]
        return [
            np.nan if at is None else 1 - own[at] / min(float(own[own > -np.inf].mean()), -1e-3)
            for own, at in zip(margins, found, strict=True)
        ]

    alphas = np.array(list(map_parallel(largest_alphas, samples))).T
    # With the alpha of training among them, a handful of subjects cannot make a level reckless.
    alive = [np.append(own[np.isfinite(own)], 0) for own in alphas]
    return np.array([np.quantile(own, 1 - kept_share) for own in alive], np.float32).clip(-100, 1)


def advance(model: _kernels.LevelModel, number: int, level: Level, sample: LevelSample) -> list[bool]:
    """Prunes the sample's states, and says of each part whether its true state is left."""
    lists = refine(sample.survivors, number, sample.maps)
    sample.survivors = level.prune(lists, model.max_marginals(level.weights, lists))
    return [
        bool((part.states == true).all(axis=1).any())
        for part, true in zip(sample.survivors, sample.truth // COVERED[number], strict=True)
    ]
