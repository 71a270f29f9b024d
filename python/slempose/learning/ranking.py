"""Learning one linear template that scores true windows above their rivals: a ranking SVM."""

import numpy as np
from numpy.typing import NDArray

from slempose._core.dual_solver import DualSolver

_PASSES = 8


class TemplateRanker:
    """Examples may be added between solves, which is how hard rivals are mined."""

    def __init__(self, shape: tuple[int, ...], cost: float) -> None:
        """`cost` weighs each example's hinge loss against half the template's squared norm."""
        self._shape = shape
        self._cost = cost
        self._solver = DualSolver(np.zeros((1, np.prod(shape))), [[1.0]], [], [], [])

    def add(self, windows: NDArray[np.floating]) -> None:
        """The first of `windows` is the true one, and should beat each of the others by 1."""
        count = len(windows)
        no_terms = np.empty((count, 0))
        patches = windows.reshape(count, 1, -1)
        self._solver.add(np.zeros((count, 1)), patches, no_terms, no_terms, np.arange(count) > 0, self._cost)

    def solve(self, random: np.random.Generator) -> NDArray[np.float32]:
        for _ in range(_PASSES):
            self._solver.visit(random.permutation(len(self._solver)))
        return self._solver.filters().reshape(self._shape)
