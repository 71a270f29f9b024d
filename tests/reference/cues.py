"""The limb cues, one pixel, stick or pair at a time."""

import itertools

import numpy as np
from scipy.spatial import ConvexHull


def region_affinities(openness, regions, count, radius):
    result = np.zeros((count, count))
    for start, step in itertools.product(np.ndindex(regions.shape), itertools.product((-1, 0, 1), repeat=2)):
        for distance in range(1, radius + 1) if any(step) else ():
            line = start + np.outer(np.arange(distance + 1), step)
            if (line >= 0).all() and (line < regions.shape).all():
                result[regions[start], regions[*line[-1]]] += openness[*line.T].min()
    return result


def frame(stick):
    length = np.linalg.norm(stick[1] - stick[0])
    along = (stick[1] - stick[0]) / length
    return length, along, np.array([along[1], -along[0]])


def under(maps, stick, samples, offset=0):
    points = stick[0] + np.outer((np.arange(samples) + 0.5) / samples, stick[1] - stick[0])
    x, y = np.rint(points + offset * frame(stick)[2]).astype(int).T
    return maps[y.clip(0, maps.shape[0] - 1), x.clip(0, maps.shape[1] - 1)]


def contour_support(points, numbers, stick, near, far):
    length, along, across = frame(stick)
    counts = np.zeros((64, 3))
    for point, number in zip(points, numbers, strict=True):
        offset, cosine = point[:2] - stick[0], point[2:] @ along
        if 0 <= offset @ along <= length and min(near, far) <= offset @ across <= max(near, far):
            counts[2 * number + (cosine < 0)] += abs(cosine) >= np.cos(np.radians([10, 20, 30]))
    return 255 * np.minimum(counts / length, 1)


def region_shape(superpixels, stick):
    labels = under(superpixels, stick, 16)
    inside = np.bincount(labels)[labels] > 16 / 5
    if not inside.any():
        return [-1] * 7
    pixels = np.argwhere(np.isin(superpixels, labels[inside]))[:, ::-1]
    hull = ConvexHull(np.concatenate([pixels + corner for corner in np.ndindex(2, 2)]))
    _, along, across = frame(stick)
    return [
        *(np.std(pixels @ along), np.std(pixels @ across), np.linalg.norm(pixels.mean(0) - stick.mean(0))),
        *(inside.mean(), np.trim_zeros(inside).mean(), hull.volume / len(pixels), len(hull.vertices)),
    ]


def pair_column(parents, children, i, j, reach):
    along = parents.frames[i, 2:]
    axes = np.array([along, (along[1], -along[0])])
    offset = axes @ (children.frames[j, :2] - parents.frames[i, :2]) / reach
    p, q = parents.colours[i], children.colours[j]
    signed = [
        *offset,
        np.linalg.norm(offset),
        *axes @ children.frames[j, 2:],
        ((p - q) ** 2 / (p + q)).sum() - 1,
    ]
    signed.append(parents.embeddings[i] @ children.embeddings[j])
    support = []
    for a, b in np.ndindex(3, 3):
        both = np.array([parents.support[i, :, a], children.support[j, :, b]], float)
        support += [(both.mean(0) * both.all(0)).max(), both.min(0).max()]
    return [
        *(128 + 127 * np.array(signed)).clip(0, 255),
        *support,
        *children.features[:, j],
        *parents.features[:, i],
    ]
