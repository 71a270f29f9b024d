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

    kind = "combined"

    def __init__(self, members: Sequence[Descriptor], weights: Sequence[float]) -> None:
        self._members = members
        self._weights = [check_positive(weight, "weight") for weight in weights]
        if len(weights) != len(members) or any(isinstance(member, Combined) for member in members):
            raise InputError("a combined descriptor needs single descriptors, and a weight for each")
        if not members or any(member.is_histogram for member in members):
            raise InputError("only descriptors that are not histograms can be combined")
        if any(member.slem and member.slem.kernel != "linear" for member in self._members):
            raise InputError("the parts of a combined descriptor can carry only a linear Slem")

    @property
    def name(self) -> str:
        pairs = zip(self._members, self._weights, strict=True)
        return "+".join(member.name + f",weight={weight:g}" * (weight != 1) for member, weight in pairs)

    @property
    def dimensions(self) -> int:
        return sum(member.dimensions for member in self._members)

    def learnt_from(self, images: Sequence[ImageLike], seed: int) -> Self:
        return type(self)([member.learnt_from(images, seed) for member in self._members], self._weights)

    def describe_pixels(self, image: Rgb) -> Vector:
        return self.join([member.describe_pixels(image) for member in self._members])

    def parameters(self) -> State:
        return {"members": [member.archived() for member in self._members], "weights": self._weights}

    def parts(self) -> Sequence[Descriptor]:
        return self._members

    def join(self, parts: Sequence[Vector]) -> Vector:
        encoded = [
            math.sqrt(weight / sum(self._weights))
            * (member.slem.encode(part[None])[0] if member.slem and part.any() else part)
            for member, weight, part in zip(self._members, self._weights, parts, strict=True)
        ]
        return np.concatenate(encoded)
