import numpy as np


def patch(cells, x, y, side, dilation):
    margin = side // 2 * dilation
    padded = np.pad(cells, ((margin, margin), (margin, margin), (0, 0)))
    return padded[y : y + 2 * margin + 1 : dilation, x : x + 2 * margin + 1 : dilation]


def all_layouts(filters, templates, dilations, windows, stiffness, rest, maps, bonus):
    """For one mode on one level: each part's cells, and the score of every combination of them."""
    places = [
        np.array([(x + i, y + j) for j in range(rows) for i in range(cols)]) for x, y, cols, rows in windows
    ]
    total = np.zeros([len(cells) for cells in places])

    def along(values, *axes):
        return values.reshape([total.shape[axis] if axis in axes else 1 for axis in range(total.ndim)])

    for weights, (part, which) in zip(filters, templates, strict=True):
        seen = [patch(maps[which], x, y, len(weights), dilations[which]) for x, y in places[part]]
        total += along((np.array(seen, float) * weights).sum(axis=(1, 2, 3)), part)
    for part, cells in enumerate(places):
        anchor = (cells - rest[part, 0]) ** 2 @ stiffness[part, 0]
        total += along(bonus[part, cells[:, 1], cells[:, 0]] - anchor, part)
        if part:
            offsets = cells - places[part - 1][:, None]
            total -= along((offsets - rest[part, 1]) ** 2 @ stiffness[part, 1], part - 1, part)
    return places, total
