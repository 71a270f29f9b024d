"""The trainable part of `deep`: a few convolutions from a frozen transformer's tokens to heat maps."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from slempose.io.archive import State, Stored
from slempose.pose.networks.learning import waves

SUBCELLS = 4
"""Each token scores 4 x 4 cells."""

_WIDTH = 128


class Head(nn.Module):
    def __init__(self, features: int, tokens: int, maps: int) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(features, _WIDTH, 1)
        self.places = nn.Parameter(0.3 * waves(_WIDTH, tokens))
        self.near = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1)
        self.far = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=2, dilation=2)
        self.scores = nn.Conv2d(_WIDTH, maps * SUBCELLS**2, 1)

    def forward(self, tokens: Tensor) -> Tensor:
        """(views, rows, columns, features) to (views, maps, 4 rows, 4 columns)."""
        hidden = self.narrow(tokens.permute(0, 3, 1, 2))
        hidden = functional.gelu(hidden + self.places.to(hidden.dtype))
        hidden = hidden + functional.gelu(self.far(hidden))
        hidden = hidden + functional.gelu(self.near(hidden))
        return functional.pixel_shuffle(self.scores(hidden), SUBCELLS)

    def keep_first(self, maps: int) -> None:
        """Drop the maps that served only in training."""
        for name, values in [*self.scores.named_parameters()]:
            setattr(self.scores, name, nn.Parameter(values[: maps * SUBCELLS**2].detach()))

    def state(self) -> State:
        return {name: values.numpy() for name, values in self.state_dict().items()}

    @classmethod
    def from_state(cls, stored: Stored, maps: int) -> Self:
        features = stored.array("narrow.weight", (_WIDTH, None, 1, 1)).shape[1]
        tokens = stored.array("places", (_WIDTH, None, None)).shape[1]
        stored.check(features > 0 and 0 < tokens <= 64, "its head's size is out of range")
        with torch.random.fork_rng():
            head = cls(features, tokens, maps)
        for name, values in head.state_dict().items():
            values.copy_(torch.tensor(stored.array(name, tuple(values.shape))))
        return head.requires_grad_(False)
