"""Several descriptors side by side."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from slempose.errors import InputError
from slempose.io.archive import State
from slempose.io.images import ImageLike, Rgb
from slempose.retrieval.descriptors.base import Descriptor, Vector


class Combined(Descriptor):
    """A unit vector whose dot product with another is the mean of their parts' dot products.

    A part that carries a linear `Slem` is encoded by it first.
    """

    _kind = "combined"

    def __init__(self, members: Sequence[Descriptor]) -> None:
        self._members = [part for member in members for part in member._parts()]
        if not members or any(member.kernel == "intersection" for member in members):
            raise InputError("only descriptors that are not histograms can be combined")
        if any(member._slem and member._slem.kernel != "linear" for member in self._members):
            raise InputError("the parts of a combined descriptor can carry only a linear Slem")

    @property
    def name(self) -> str:
        return "+".join(member.name for member in self._members)

    @property
    def dimensions(self) -> int:
        return sum(member.dimensions for member in self._members)

    def fit(self, images: Sequence[ImageLike], *, seed: int = 0) -> Self:
        return type(self)([member.fit(images, seed=seed) for member in self._members])

    def _describe(self, image: Rgb) -> Vector:
        return self._join([member._describe(image) for member in self._members])

    def _parameters(self) -> State:
        return {"members": [member._archived() for member in self._members]}

    def _parts(self) -> Sequence[Descriptor]:
        return self._members

    def _join(self, parts: Sequence[Vector]) -> Vector:
        encoded = [
            member._slem.transform(part[None])[0] if member._slem and part.any() else part
            for member, part in zip(self._members, parts, strict=True)
        ]
        return np.concatenate(encoded) / np.float32(math.sqrt(len(parts)))
