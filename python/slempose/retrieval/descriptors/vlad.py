"""VLAD on dense RootSIFT, as improved by Delhumeau, Gosselin, Jégou and Pérez (ACM Multimedia 2013)."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from slempose._core import local_features
from slempose.io.archive import State, Stored
from slempose.io.images import ImageLike, Rgb
from slempose.retrieval.descriptors.base import Descriptor, Vector
from slempose.retrieval.descriptors.sift import LENGTH, DenseSift, Floats, learn_centres, stored_centres
from slempose.retrieval.rows import unit_rows

_POWER = 0.5


class Vlad(Descriptor):
    kind = "vlad"

    def __init__(self, sift: DenseSift, centres: Floats, bases: Floats, power: float) -> None:
        self._sift = sift
        self._centres = centres
        self._bases = bases
        self._power = power

    @property
    def name(self) -> str:
        return "vlad"

    @property
    def dimensions(self) -> int:
        return self._centres.size

    @classmethod
    def learn(cls, images: Sequence[ImageLike], *, words: int = 64, seed: int = 0) -> Self:
        """Centres by k-means, and for each the principal axes of its unit residuals."""
        sift = DenseSift()
        sample = sift.sample(images, seed)
        centres = learn_centres(sample, words, seed)
        nearest = local_features.nearest_centres(sample, centres)
        bases = np.empty((words, LENGTH, LENGTH), np.float16)
        for word, centre in enumerate(centres):
            residuals = unit_rows(sample[nearest == word] - centre).astype(np.float64)
            bases[word] = np.linalg.eigh(residuals.T @ residuals)[1].T[::-1]
        return cls(sift, centres, bases.astype(np.float32), _POWER)

    def learnt_from(self, images: Sequence[ImageLike], seed: int) -> Self:
        return self.learn(images, words=len(self._centres), seed=seed)

    def describe_pixels(self, image: Rgb) -> Vector:
        descriptors = self._sift.extract(image)[0]
        return local_features.vlad(descriptors, self._centres, self._bases, self._power).ravel()

    def parameters(self) -> State:
        arrays = {"centres": self._centres.astype(np.float16), "bases": self._bases.astype(np.float16)}
        return {"sift": self._sift.state(), "power": self._power, **arrays}

    @classmethod
    def from_state(cls, stored: Stored) -> Self:
        centres = stored_centres(stored)
        bases, power = stored.array("bases", (len(centres), LENGTH, LENGTH)), stored.value("power", float)
        stored.check(np.abs(bases).max() <= 1 and 0 < power <= 1, "its normalisation is impossible")
        return cls(DenseSift.from_state(stored.section("sift")), centres, bases, power)
