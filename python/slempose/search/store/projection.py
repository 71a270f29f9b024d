"""Fewer dimensions for the stored vectors."""

import numpy as np
from numpy.typing import NDArray

from slempose.retrieval.rows import Rows
from slempose.retrieval.slem import Slem
from slempose.retrieval.solvers.moments import Moments


def learn_projection(sample: NDArray[np.float32], dimensions: int, slem: Slem | None) -> NDArray[np.float32]:
    """Orthonormal rows: the sample's mean and principal axes, then the pool's, then random ones.

    The last two matter when an index starts with a few pictures and grows later.
    """
    from scipy.linalg import qr

    moments = Moments.of(sample)
    axes: list[Rows] = [moments.mean[None], moments.principal(dimensions)[1]]
    if slem is not None and 1 + len(axes[1]) < dimensions:
        axes.append(slem.principal_axes(dimensions))
    missing = max(0, dimensions - sum(map(len, axes)))
    axes.append(np.random.default_rng(0).standard_normal((missing, sample.shape[1])))
    spanning = np.concatenate(axes, dtype=np.float32)[:dimensions]
    return np.ascontiguousarray(qr(spanning.T, mode="economic", check_finite=False)[0].T)
