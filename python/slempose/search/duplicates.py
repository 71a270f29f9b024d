"""Groups of near-identical entries, from all pairs, in memory that grows only with the entries."""

import os
from contextlib import suppress
from dataclasses import replace
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError
from slempose.runtime import progress
from slempose.search.records import Hit
from slempose.search.store.encoder import Encoder
from slempose.search.store.ranking import QUERIES_PER_SCAN, scan
from slempose.search.store.snapshot import Snapshot

_LINKS_PER_ENTRY = 32


def find_duplicates(snapshot: Snapshot, threshold: float | None) -> list[list[Hit]]:
    if threshold is None:
        threshold = _default_threshold(snapshot.encoder)
    if not isinstance(threshold, Real) or not 0 < threshold <= 1:
        raise InputError(f"threshold must be above 0 and at most 1, not {threshold!r}")
    linked = _linked_rows(snapshot, float(threshold))
    groups = (_distinct_files(_hits(snapshot, rows, scores)) for rows, scores in linked)
    return sorted((group for group in groups if len(group) > 1), key=len, reverse=True)


def _hits(snapshot: Snapshot, rows: NDArray[np.int64], scores: NDArray[np.float32]) -> list[Hit]:
    entries = snapshot.entries(rows)
    return [
        replace(entries[row], score=score)
        for row, score in zip(rows.tolist(), scores.tolist(), strict=True)
        if row in entries
    ]


def _default_threshold(encoder: Encoder) -> float:
    """A SLEM takes out what all pictures share, which lowers every score."""
    own = encoder.describer and encoder.describer.duplicate_threshold
    return own or (0.95 if encoder.slem is None else 0.7)


def _distinct_files(group: list[Hit]) -> list[Hit]:
    """Without a file's former names and its links, so that keeping any one of the group is safe.

    If none of the files is there, as when their disk is away, all stay.
    """
    kept: dict[object, Hit] = {}
    for hit in sorted(group, key=lambda hit: hit.path is not None and os.path.islink(hit.path)):  # noqa: PTH114
        with suppress(OSError):
            status = hit.path and hit.path.stat()
            kept.setdefault((status.st_dev, status.st_ino, hit.frame, hit.box) if status else hit.id, hit)
    present = set(kept.values())
    return [hit for hit in group if hit in present] or group


def _linked_rows(snapshot: Snapshot, threshold: float) -> list[tuple[NDArray[np.int64], NDArray[np.float32]]]:
    """Each group's rows, with each row's best score within it. In the order of their first rows."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    live, count = np.flatnonzero(snapshot.live), len(snapshot.live)
    # Equal rows can score a little under 1.
    threshold -= 1e-3 if snapshot.encoder.precision == "float16" else 1e-4
    best = np.full(count, -np.inf, np.float32)
    links = [np.empty((2, 0), np.int64)]
    for first in progress(range(0, len(live), QUERIES_PER_SCAN), "comparing"):
        asked = live[first : first + QUERIES_PER_SCAN]
        probes = snapshot.encoder.stored_probes(snapshot.columns["vectors"][asked])
        # Scores are symmetric, so later rows will find these.
        rows, scores = scan(snapshot.columns, snapshot.live[: asked[-1] + 1], probes, _LINKS_PER_ENTRY + 1)
        close = (scores >= max(threshold, 1e-6)) & (rows != asked[:, None])
        links.append(np.stack([asked[np.nonzero(close)[0]], rows[close]]))
        for ends in links[-1]:
            np.maximum.at(best, ends, scores[close])
    pairs = np.concatenate(links, axis=1)
    if not pairs.size:
        return []
    labels = connected_components(coo_array((np.ones(pairs.shape[1], bool), pairs), (count, count)), False)[1]
    members = np.flatnonzero(best > -np.inf)
    members = members[np.argsort(labels[members], kind="stable")]
    groups = np.split(members, np.flatnonzero(np.diff(labels[members])) + 1)
    return [(group, best[group]) for group in sorted(groups, key=lambda group: group[0])]
