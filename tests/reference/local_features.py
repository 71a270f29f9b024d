"""Dense RootSIFT and VLAD, one descriptor at a time."""

import numpy as np


def dense_root_sift(image, side, step):
    down, across = np.gradient(image.astype(float))
    magnitude, angle = np.hypot(across, down), np.arctan2(down, across) * 4 / np.pi
    apart = np.abs((angle[..., None] - np.arange(8) + 4) % 8 - 4)
    votes = np.pad(magnitude[..., None] * (1 - apart).clip(0), [(side, side), (side, side), (0, 0)], "edge")
    offsets = np.arange(1 - side, side)
    tent = side - np.abs(offsets)
    weights = [np.exp(-0.5 * ((offsets - side * (i - 1.5)) / (2 * side)) ** 2).mean() for i in range(4)]
    descriptors = []
    for y in range(0, image.shape[0] - 3 * side, step):
        for x in range(0, image.shape[1] - 3 * side, step):
            cells = np.empty((4, 4, 8))
            for i, j in np.ndindex(4, 4):
                window = votes[np.ix_(side + y + i * side + offsets, side + x + j * side + offsets)]
                cells[i, j] = weights[i] * weights[j] * np.einsum("y,x,yxo->o", tent, tent, window)
            clipped = np.minimum(cells.ravel() / np.linalg.norm(cells), 0.2)
            descriptors.append(np.sqrt(clipped / clipped.sum()))
    return np.reshape(descriptors, (-1, 128))


def vlad(rows, centres, bases):
    sums = np.zeros(centres.shape)
    for row in rows:
        word = np.linalg.norm(row - centres, axis=1).argmin()
        residual = row - centres[word]
        sums[word] += bases[word] @ residual / np.linalg.norm(residual)
    powered = np.sign(sums) * np.sqrt(np.abs(sums))
    return powered / np.linalg.norm(powered)


def pyramid_kernel(a, b):
    """Between two grids of counts (side, side, words), level by level."""
    levels, total = int(np.log2(len(a))), 0.0
    for level in range(levels + 1):
        cell, shared = len(a) >> level, 0.0
        for i, j in np.ndindex(2**level, 2**level):
            window = np.s_[i * cell : (i + 1) * cell, j * cell : (j + 1) * cell]
            shared += np.minimum(*(grid[window].sum(axis=(0, 1)) / grid.sum() for grid in (a, b))).sum()
        total += shared / (2**levels if level == 0 else 2 ** (levels - level + 1))
    return total
