"""3 x 3 convolutions with a quarter of the multiplications (Lavin and Gray, CVPR 2016).

Each tile of the input and each filter is evaluated as a polynomial at a few points, where convolving is a
matrix product over channels. All steps are linear, so PyTorch's gradients get the same saving.
"""

import functools

import numpy as np
import torch
from torch import Tensor

_POINTS = (0, 1, -1, 2, -0.5, 0.5)
_TILES = (5, 4)
_LARGEST_SIDE = 32  # The transform of the input is dense, so its share of the work grows with the side.


def tile_for(rows: int, columns: int) -> int | None:
    """The side of the tiles that cover such maps; None if a plain convolution is better."""
    fitting = (tile for tile in _TILES if rows == columns <= _LARGEST_SIDE and rows % tile == 0)
    return next(fitting, None)


def convolve(maps: Tensor, filters: Tensor, tile: int) -> Tensor:
    """(batch, side, side, inputs) with (3, 3, inputs, outputs), padded to keep its size."""
    batch, side, _, channels = maps.shape
    tiles, points = side // tile, tile + 2
    of_maps, of_filters, to_outputs = _transforms(side, tile)
    down = torch.bmm(of_maps.expand(batch, -1, -1), maps.reshape(batch, side, -1)).view(-1, side, channels)
    both = torch.bmm(of_maps.expand(len(down), -1, -1), down)
    by_point = both.view(batch, points, tiles, points, tiles, channels).permute(1, 3, 0, 2, 4, 5)
    products = torch.bmm(
        by_point.reshape(points**2, -1, channels),
        (of_filters @ filters.view(9, -1)).view(points**2, channels, -1),
    )
    outputs = (to_outputs @ products.view(points**2, -1)).view(tile, tile, batch, tiles, tiles, -1)
    return outputs.permute(2, 3, 0, 4, 1, 5).reshape(batch, side, side, -1)


@functools.cache
def _transforms(side: int, tile: int) -> tuple[Tensor, Tensor, Tensor]:
    """For one axis of whole maps, and for both axes of a filter and of a tile's products."""

    def evaluation(terms: int) -> np.ndarray:
        """The last row is the value at infinity: the leading coefficient."""
        return np.vstack([np.vander(_POINTS[: tile + 1], terms, increasing=True), np.eye(terms)[-1]])

    points = tile + 2
    of_maps = np.zeros((points, side // tile, side + 2))
    for index in range(side // tile):
        of_maps[:, index, index * tile : index * tile + points] = np.linalg.inv(evaluation(points)).T
    matrices = (
        of_maps[..., 1:-1].reshape(-1, side),
        np.kron(evaluation(3), evaluation(3)),
        np.kron(evaluation(tile).T, evaluation(tile).T),
    )
    first, second, third = (torch.tensor(each, dtype=torch.float32) for each in matrices)
    return first, second, third
