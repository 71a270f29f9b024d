"""From an index to its groups of duplicates: find pairs worth comparing, compare their pixels, and group."""

from collections.abc import Iterator
from numbers import Real

import numpy as np

from slempose.errors import InputError
from slempose.retrieval.local import FEATURES_COLUMN
from slempose.runtime import map_shown
from slempose.search.duplicates import links
from slempose.search.duplicates.collection import Collection
from slempose.search.duplicates.comparer import FEW_FEATURES, Comparer
from slempose.search.duplicates.grouping import Copies, group_copies, is_redundant
from slempose.search.duplicates.links import Links, Rows
from slempose.search.duplicates.records import Duplicate, Group
from slempose.search.store.encoder import RowEncoder
from slempose.search.store.ranking import score_rows
from slempose.search.store.snapshot import Snapshot

_SIMILAR_INLIERS = 15


def find_duplicates(
    snapshot: Snapshot, *, threshold: float | None = None, similar: bool = False
) -> list[Group]:
    """The largest groups first. The arguments are those of `Index.duplicates`."""
    if threshold is not None and (not isinstance(threshold, Real) or not 0 < threshold <= 1):
        raise InputError(f"threshold must be above 0 and at most 1, not {threshold!r}")
    if len(snapshot) < 2:
        return []
    collection, wants_scores = Collection(snapshot), similar or threshold is not None
    least = float(threshold or _default_threshold(snapshot.encoder))
    rows = np.flatnonzero(collection.usable)
    if not wants_scores and collection.has_pixels[rows].all():
        # Pixels will decide, so scores only propose pairs, generously, where local features may miss them.
        least = 1 - 2 * (1 - least)
        if FEATURES_COLUMN in snapshot.columns:
            rows = rows[collection.feature_counts[rows] < FEW_FEATURES]
    scored = links.by_score(snapshot, rows, least)
    pairs = scored.pairs
    if FEATURES_COLUMN in snapshot.columns and (similar or threshold is None):
        pairs = np.concatenate(
            [pairs, links.by_features(snapshot, collection.has_pixels), _blank_pairs(collection)]
        )

    collection.drop_changed(np.unique(pairs).tolist())
    pairs = pairs[collection.has_pixels[pairs].all(axis=1)]
    comparer = Comparer(snapshot, collection.entries)
    copies = group_copies(collection, pairs, comparer)

    loose = scored.where(collection.usable[scored.pairs].all(axis=1))
    if not wants_scores:  # Where there are no pixels to compare, a score is all the evidence that there is.
        loose = loose.where(~collection.has_pixels[loose.pairs].all(axis=1))
    if similar:
        loose = Links.joined([loose, _second_shots(snapshot, pairs, comparer)])
    return sorted(_groups(collection, copies, loose), key=len, reverse=True)


def _default_threshold(encoder: RowEncoder) -> float:
    """A SLEM takes out what all pictures share, which lowers every score."""
    own = encoder.describer and encoder.describer.duplicate_threshold
    return own or (0.95 if encoder.slem is None else 0.7)


def _blank_pairs(collection: Collection) -> Rows:
    """An animation is indexed by its first frame. If that is blank, only its shape is known."""
    blank = np.flatnonzero(collection.has_pixels & (collection.feature_counts == 0))
    proportions = [np.divide(*collection.size(row)) for row in blank.tolist()]
    return links.by_order(blank[np.argsort(proportions, kind="stable")])


def _second_shots(snapshot: Snapshot, pairs: Rows, comparer: Comparer) -> Links:
    """The pairs whose key points show one scene, with their cosines."""
    alignments = map_shown(lambda pair: comparer.align(*pair), pairs.tolist(), "aligning")
    pairs = pairs[np.array([each.inliers >= _SIMILAR_INLIERS for each in alignments], bool)]
    vectors, probes = snapshot.columns["vectors"], snapshot.encoder.stored_probes
    scores = [score_rows(snapshot, probes(vectors[pair[:1]]), pair[1:]).item() for pair in pairs]
    return Links(pairs, np.array(scores, np.float32))


def _groups(collection: Collection, copies: list[Copies], loose: Links) -> Iterator[Group]:
    """Where a loose link leads beyond a picture's copies, their group is only similar."""
    copies_of = {row: each for each in copies for row in each}
    tight = [(next(iter(each)), row) for row, each in copies_of.items()] + [
        (row, row) for row in collection.twins
    ]
    pairs = np.concatenate([np.array(tight, np.int64).reshape(-1, 2), loose.pairs])
    entries = collection.entries or collection.snapshot.entries(pairs.ravel())
    best_links = np.full(len(collection.usable), -np.inf)
    np.maximum.at(best_links, loose.pairs, loose.scores[:, None])
    best_links[np.isinf(best_links)] = best_links[list(collection.twins)] = 1

    def members(row: int, score: float, redundant: bool) -> list[Duplicate]:
        rows = collection.twins.get(row, [row])
        return [
            Duplicate.of(entries[each], score=score, redundant=redundant and each not in collection.linked)
            for each in rows
            if each in entries
        ]

    for component in links.components(pairs):
        rows = sorted(component.tolist(), key=collection.preference)
        overlaps = copies_of.get(rows[0], {rows[0]: None})
        if len(overlaps) < len(rows):
            group = Group(
                (each for row in rows for each in members(row, best_links[row].item(), False)), "similar"
            )
        else:
            best = next(iter(overlaps))
            group = Group(members(best, 1.0, False)[:1], "bytes" if len(rows) == 1 else "picture")
            group += members(best, 1.0, True)[1:]
            for row in rows:
                if overlap := overlaps[row]:
                    group += members(
                        row, overlap.correlation, is_redundant(entries[row], entries[best], overlap)
                    )
        if len(group) > 1:
            yield group
