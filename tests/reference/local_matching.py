import itertools

import numpy as np


def signs_of(codes):
    return np.unpackbits(codes, axis=-1, bitorder="little") * 2.0 - 1


def aggregate(words, residuals):
    """Each word's signs."""
    return {word: np.where(residuals[words == word].sum(axis=0) > 0, 1, -1) for word in np.unique(words)}


def asmk(query, stored):
    agreements = np.array([query[word] @ stored[word] / 128 for word in query.keys() & stored.keys()])
    return (agreements[agreements >= 0.1875] ** 3).sum() / np.sqrt(max(1, len(query) * len(stored)))


def match_features(words, features, residuals, stored_words, lengths, codes, limit):
    products = residuals @ signs_of(codes).T * np.sqrt(np.pi / 256)
    each = (residuals**2).sum(axis=1)[:, None] + lengths**2 - 2 * lengths * products
    distances = np.full((features.max() + 1, len(lengths)), np.inf)
    np.minimum.at(distances, features, np.where(words[:, None] == stored_words, each, np.inf))
    mutual = [(i, j) for i, j in enumerate(distances.argmin(axis=1)) if distances[:, j].argmin() == i]
    return sorted((pair for pair in mutual if distances[pair] < limit), key=lambda pair: distances[pair])


def fit_affine(source, target, tolerance):
    start, end = source[:, :2].astype(float), target[:, :2].astype(float)
    scales, turns = target[:, 2] / source[:, 2], target[:, 3] - source[:, 3]

    def similarity(seed):
        cos, sin = np.cos(turns[seed]), np.sin(turns[seed])
        return scales[seed] * np.array([[cos, -sin], [sin, cos]])

    def inliers(seed, linear, origin, image, growth):
        reach = (start - origin) @ linear.T
        allowed = tolerance**2 * scales[seed] + growth**2 * (reach**2).sum(axis=1)
        alike = (np.cos(turns - turns[seed]) >= 0.866) & (abs(np.log(scales / scales[seed])) <= np.log(1.6))
        return np.flatnonzero(alike & (((image + reach - end) ** 2).sum(axis=1) <= allowed))

    def refined(seed, chosen):
        for _ in range(3):
            origin, image = start[chosen].mean(axis=0), end[chosen].mean(axis=0)
            inputs = np.vstack([start[chosen] - origin, 20 * np.eye(2)])
            outputs = np.vstack([end[chosen] - image, 20 * similarity(seed).T])
            linear = np.linalg.lstsq(inputs, outputs)[0].T
            if not len(chosen := inliers(seed, linear, origin, image, 0)):
                break
        return np.column_stack([linear, image - linear @ origin]), chosen

    proposals = [(i, inliers(i, similarity(i), start[i], end[i], 0.15)) for i in range(min(64, len(start)))]
    proposals.sort(key=lambda each: -len(each[1]))
    return max((refined(*each) for each in proposals[:4]), key=lambda each: len(each[1]))


def close_codes(groups, codes, most_distance):
    signs, pairs = signs_of(codes), set()
    for quarter, group in itertools.product(codes.view("<u4").T, np.unique(groups)):
        rows = sorted(np.flatnonzero(groups == group), key=lambda row: quarter[row])
        pairs |= {tuple(sorted(pair)) for step in (1, 2) for pair in zip(rows, rows[step:], strict=False)}
    return sorted(pair for pair in pairs if (signs[pair[0]] != signs[pair[1]]).sum() <= most_distance)
