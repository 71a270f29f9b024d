"""Filters along the first axis, time. Windows shrink towards the ends, so steady motion passes unchanged."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.float64]


def gaussian_smoothed(series: Series, radius: int) -> Series:
    """Over `radius` frames each way, which is two standard deviations."""
    result = series.copy()
    for time, window in _windows(series, radius):
        weights = np.exp(-2 * ((np.arange(len(window)) - len(window) // 2) / radius) ** 2)
        result[time] = np.average(window, axis=0, weights=weights)
    return result


def median_smoothed(series: Series, radius: int) -> Series:
    result = series.copy()
    for time, window in _windows(series, radius):
        result[time] = np.median(window, axis=0)
    return result


def _windows(series: Series, radius: int) -> Iterator[tuple[int, Series]]:
    for time in range(len(series)):
        if reach := min(radius, time, len(series) - 1 - time):
            yield time, series[time - reach : time + reach + 1]


def steadied(series: Series, radius: int) -> Series:
    """A running median drops the jumps, then a Gaussian the jitter; together they reach 2 `radius`."""
    smoothed = gaussian_smoothed(median_smoothed(series, radius), radius)
    return np.where(np.isnan(smoothed), series, smoothed)
