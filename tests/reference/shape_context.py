import numpy as np


def shape_context(edges, dx, dy, cell):
    rows, columns = (side // cell - 4 for side in edges.shape)
    y, x = np.nonzero(edges)
    orientation = np.rint(np.degrees(np.arctan2(dy[y, x], dx[y, x], dtype=float)) / 22.5).astype(int) % 8
    features = np.zeros((96, rows, columns))
    for row, column in np.ndindex(rows, columns):
        down, right = y - ((row + 2.5) * cell - 0.5), x - ((column + 2.5) * cell - 0.5)
        ring = np.searchsorted([0.5 * cell, cell, 2 * cell], np.hypot(down, right))
        bins = ((ring * 2 + (down > 0)) * 2 + (right > 0)) * 8 + orientation
        counts = np.bincount(bins[ring < 3], minlength=96).astype(float)
        if counts.any():
            clipped = np.minimum(counts / np.linalg.norm(counts), 0.2)
            features[:, row, column] = 255 * clipped / np.linalg.norm(clipped)
    return features
