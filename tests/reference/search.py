"""Top-k search by scoring everything and sorting it."""

import numpy as np


def scores(queries, vectors, kernel="linear", gamma=0.0, query_terms=None, terms=None, scales=None):
    x, y = queries.astype(float)[:, None], vectors.astype(float)[None]
    products = (x * y).sum(axis=2)
    values = {
        "linear": lambda: products,
        "poly": lambda: products + gamma * products**2,
        "gaussian": lambda: np.exp(-gamma * np.square(x - y).sum(axis=2)),
        "intersection": lambda: np.minimum(x, y).sum(axis=2),
    }[kernel]()
    return values if terms is None else (values + query_terms @ terms.astype(float).T) * scales[:, 0]


def top_k(all_scores, allowed, k):
    """For each query, the best allowed rows, ties to the lowest; -1 fills unused places."""
    allowed = np.broadcast_to(allowed, all_scores.shape)
    ranked = [
        sorted(np.flatnonzero(a), key=lambda row: -s[row]) for s, a in zip(all_scores, allowed, strict=True)
    ]
    return np.array([(rows + [-1] * k)[:k] for rows in ranked])
