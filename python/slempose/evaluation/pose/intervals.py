"""Means with bootstrap intervals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from slempose.evaluation.pose.metrics import Floats

_RESAMPLES = 1000
_UNITS_IN_ONE_BATCH = 100  # More units are resampled in more batches, which bounds the memory.


class Measured(NamedTuple):
    """A mean, and its 95% bootstrap interval over subjects, or in video over clips."""

    value: float
    low: float
    high: float


def bootstrap(values: Floats, units: NDArray[np.intp]) -> Measured:
    """The mean of (subjects, sides), or of (subjects, kinds, sides) with the same weight for each kind.

    Whole units are resampled, since sides and frames are not independent. NaN is left out.
    """
    values = values[:, None] if values.ndim == 2 else values
    sums = np.zeros((units.max(initial=-1) + 1, 2, values.shape[1]))
    np.add.at(sums, units, np.stack([np.nansum(values, axis=2), (~np.isnan(values)).sum(axis=2)], axis=1))
    if not len(sums := sums[sums[:, 1].any(axis=1)]):
        return Measured(np.nan, np.nan, np.nan)

    def means(draws: NDArray[np.int64]) -> Floats:
        totals, counts = sums[draws].sum(axis=1).swapaxes(0, 1)
        return (totals / counts.clip(1)).sum(axis=1) / np.count_nonzero(counts, axis=1)

    random, count = np.random.default_rng(0), len(sums)
    value = means(np.arange(count)[None]).item()
    if count == 1:  # Every resample would be the same, and claim that the mean is certain.
        return Measured(value, np.nan, np.nan)
    batches = np.array_split(range(_RESAMPLES), 1 + count // _UNITS_IN_ONE_BATCH)
    resampled = np.concatenate([means(random.integers(count, size=(len(each), count))) for each in batches])
    low, high = np.quantile(resampled, [0.025, 0.975])
    return Measured(value, float(low), float(high))


def plain(measured: Measured) -> dict[str, float | None] | None:
    """For JSON."""
    if np.isnan(measured.value):
        return None
    return {name: None if np.isnan(value) else round(value, 3) for name, value in measured._asdict().items()}
