"""The accuracy of a method over a grid of its parameters."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose.datasets.retrieval import RetrievalDataset
from slempose.evaluation.retrieval.metrics import average_precisions, precisions_by
from slempose.retrieval.baselines import ExemplarSvm, auto_svm_ridge
from slempose.retrieval.rows import Rows, is_auto, spread_sample
from slempose.retrieval.slem import Slem
from slempose.retrieval.solvers.kernel import Kernel
from slempose.retrieval.solvers.spectrum import Spectrum

# Multiples of the "auto" values of a large pool.
_GAMMAS = (1, 0.3, 3)
_RIDGES = 10 ** np.arange(-2, 3.1, 0.5)
_SVM_RIDGES = 10.0 ** np.arange(-2, 2)
_POOL_FOR_GAMMA = 1500


@dataclass(frozen=True)
class Curve:
    """Average precisions, (ridges, queries), at one gamma."""

    gamma: float | None
    ridges: NDArray[np.float64]
    auto: float
    precisions: NDArray[np.float64]

    def best(self, queries: Any = slice(None)) -> int:
        """Each ridge is judged with its neighbours, since few queries make a rough curve.

        A tie goes to the ridge nearest to "auto".
        """
        smooth = np.convolve(np.pad(self.precisions[:, queries].mean(axis=1), 1, "edge"), [1, 2, 1], "valid")
        return int(np.argmax(smooth - 1e-9 * np.abs(np.log(self.ridges / self.auto))))

    @property
    def parameters(self) -> dict[str, float]:
        return {"ridge": float(self.ridges[self.best()])} | ({"gamma": self.gamma} if self.gamma else {})


class SlemSearch:
    """Searches the parameters of `slem` that are "auto". All ridges share one eigendecomposition."""

    def __init__(self, slem: Slem, pool: Rows) -> None:
        slem.check_parameters()
        self._slem = slem
        self._pool = slem.prepared(pool, "negatives")
        self._spectrum = functools.cache(functools.partial(_decompose, slem, self._pool))

    def run(self, validation: RetrievalDataset) -> Curve:
        return self.curve(validation, self.choose_gamma(validation))

    def choose_gamma(self, validation: RetrievalDataset) -> float | None:
        """On a sample of the pool, since each gamma needs a decomposition of its own.

        "auto" is kept unless another gamma beats it by two standard errors over the queries.
        """
        if self._slem.kernel not in ("poly", "gaussian"):
            return None
        auto = Kernel.for_pool(self._slem.kernel, self._slem.gamma, self._pool).gamma
        if not is_auto(self._slem.gamma):
            return auto
        curves = [self.curve(validation, auto * factor, _POOL_FOR_GAMMA) for factor in _GAMMAS]
        best = np.array([curve.precisions[curve.best()] for curve in curves])
        gains = best - best[0]
        return curves[np.argmax(gains.mean(axis=1) - 2 * gains.std(axis=1) / np.sqrt(gains.shape[1]))].gamma

    def curve(self, dataset: RetrievalDataset, gamma: float | None, rows: int | None = None) -> Curve:
        spectrum = self._spectrum(gamma, min(rows or len(self._pool), len(self._pool)))
        auto = spectrum.kernel.ridge(self._slem.ridge, self._pool.shape)
        ridges = spectrum.kernel.least_auto_ridge * _RIDGES if is_auto(self._slem.ridge) else np.array([auto])
        sides = (self._slem.prepared(rows, dataset.name) for rows in dataset.vectors(self._pool.shape[1]))
        comparison = spectrum.compare(*sides)
        precisions = [
            average_precisions(comparison.similarity(ridge), dataset.positives, dataset.ignored)
            for ridge in ridges
        ]
        return Curve(gamma, ridges, auto, np.array(precisions))


def cross_tuned(
    encoder: Slem | ExemplarSvm, pool: Rows, datasets: Sequence[RetrievalDataset]
) -> list[NDArray[np.float64]]:
    """The average precisions on each of two data sets, at the parameters that do best on the other."""
    if isinstance(encoder, ExemplarSvm):
        scored = svm_curves(encoder, pool, datasets)
        chosen = scored[::-1]
    else:
        search = SlemSearch(encoder, pool)
        chosen = [search.run(other) for other in datasets[::-1]]
        scored = [search.curve(test, choice.gamma) for test, choice in zip(datasets, chosen, strict=True)]
    return [curve.precisions[choice.best()] for curve, choice in zip(scored, chosen, strict=True)]


def _decompose(slem: Slem, pool: Rows, gamma: float | None, rows: int) -> Spectrum:
    kernel = Kernel.for_pool(slem.kernel, gamma or 1.0, pool)
    return Spectrum.of(kernel, spread_sample(pool, rows), slem.rank, slem.seed)


def svm_curves(svm: ExemplarSvm, pool: Rows, datasets: Sequence[RetrievalDataset]) -> list[Curve]:
    """The hinge loss shares nothing between ridges, so fewer are tried."""
    auto = auto_svm_ridge(pool)
    ridges = auto * _SVM_RIDGES
    fitted = (ExemplarSvm(**svm.get_params() | {"ridge": ridge}).fit(pool) for ridge in ridges)
    found = [[precisions_by(each.similarity, dataset) for dataset in datasets] for each in fitted]
    return [Curve(None, ridges, auto, np.array(precisions)) for precisions in zip(*found, strict=True)]
