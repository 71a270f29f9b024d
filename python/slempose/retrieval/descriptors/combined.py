"""Several descriptors side by side."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from slempose.errors import InputError
from slempose.io.archive import State
from slempose.io.images import ImageLike, Rgb
from slempose.retrieval.descriptors.base import Descriptor, Vector
from slempose.retrieval.rows import check_positive


class Combined(Descriptor):
    """A unit vector whose dot product with another is the weighted mean of their parts' dot products.

    A part that carries a linear `Slem` is encoded by it first.
    """

    _kind = "combined"

    def __init__(self, members: Sequence[Descriptor], weights: Sequence[float]) -> None:
        self._members = members
        self._weights = [check_positive(weight, "weight") for weight in weights]
        if len(weights) != len(members) or any(isinstance(member, Combined) for member in members):
            raise InputError("a combined descriptor needs single descriptors, and a weight for each")
        if not members or any(member.is_histogram for member in members):
            raise InputError("only descriptors that are not histograms can be combined")
        if any(member._slem and member._slem.kernel != "linear" for member in self._members):
            raise InputError("the parts of a combined descriptor can carry only a linear Slem")

    @property
    def name(self) -> str:
        pairs = zip(self._members, self._weights, strict=True)
        return "+".join(member.name + f",weight={weight:g}" * (weight != 1) for member, weight in pairs)

    @property
    def dimensions(self) -> int:
        return sum(member.dimensions for member in self._members)

    def _fit(self, images: Sequence[ImageLike], seed: int) -> Self:
        return type(self)([member._fit(images, seed) for member in self._members], self._weights)

    def _describe(self, image: Rgb) -> Vector:
        return self._join([member._describe(image) for member in self._members])

    def _parameters(self) -> State:
        return {"members": [member.archived() for member in self._members], "weights": self._weights}

    def _parts(self) -> Sequence[Descriptor]:
        return self._members

    def _join(self, parts: Sequence[Vector]) -> Vector:
        encoded = [
            math.sqrt(weight / sum(self._weights))
            * (member._slem.transform(part[None])[0] if member._slem and part.any() else part)
            for member, weight, part in zip(self._members, self._weights, parts, strict=True)
        ]
        return np.concatenate(encoded)
