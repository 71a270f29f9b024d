import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def hog(image, cell):
    rows, columns = (int(side / cell + 0.5) for side in image.shape[:2])
    padded = np.pad(image.astype(float), ((1, 1), (1, 1), (0, 0)), mode="edge")
    histograms = np.zeros((rows, columns, 18))
    for y in range(min(image.shape[0], rows * cell)):
        for x in range(min(image.shape[1], columns * cell)):
            dx, dy = padded[y + 1, x + 2] - padded[y + 1, x], padded[y + 2, x + 1] - padded[y, x + 1]
            colour = np.argmax(dx**2 + dy**2)
            direction = round(np.degrees(np.arctan2(dy[colour], dx[colour])) / 20 - 1e-9) % 18
            down = (1 - abs((y + 0.5) / cell - 0.5 - np.arange(rows))).clip(0)
            across = (1 - abs((x + 0.5) / cell - 0.5 - np.arange(columns))).clip(0)
            histograms[..., direction] += np.hypot(dx[colour], dy[colour]) * np.outer(down, across)
    unsigned = histograms[..., :9] + histograms[..., 9:]
    features = np.zeros((max(rows - 2, 0), max(columns - 2, 0), 32))
    for y, x in np.ndindex(features.shape[:2]):
        for block, (top, left) in enumerate([(y, x), (y, x + 1), (y + 1, x), (y + 1, x + 1)]):
            norm = np.sqrt((unsigned[top : top + 2, left : left + 2] ** 2).sum() + 1e-4)
            signed = np.minimum(histograms[y + 1, x + 1] / norm, 0.2)
            features[y, x, :18] += signed / 2
            features[y, x, 18:27] += np.minimum(unsigned[y + 1, x + 1] / norm, 0.2) / 2
            features[y, x, 27 + block] = 0.2357 * signed.sum()
    return features


def filter_responses(features, filters):
    windows = sliding_window_view(features, filters.shape[1:3], axis=(0, 1))
    return np.einsum("yxchw,nhwc->nyx", windows, filters)
