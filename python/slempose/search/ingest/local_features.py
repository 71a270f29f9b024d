"""Giving local features to an index that was made without them."""

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from slempose.cluster import Cluster, spread
from slempose.errors import InputError, SlemposeWarning
from slempose.retrieval.local import FEATURES_COLUMN, LocalCoder, load_local_coder
from slempose.runtime import progress
from slempose.search.pictures import pictures_of
from slempose.search.records import Hit
from slempose.search.store.sources import Source
from slempose.search.store.writer import Writer


def add_local_features(writer: Writer, client: Cluster) -> None:
    """In one commit. A file that cannot be read is described anew when an update next finds it."""
    if writer.encoder.local is not None:
        return
    snapshot = writer.latest()
    encoder = writer.encoder if snapshot.columns else writer.encoder.for_pictures()[0]
    encoder = encoder.with_local_features()
    entries = snapshot.entries(np.flatnonzero(snapshot.live))
    paths = groupby(range(snapshot.state.rows), lambda row: entries[row].path if row in entries else row)
    groups = [list(rows) for _, rows in paths]
    unread: list[int] = []

    def features() -> Iterator[NDArray[np.uint8]]:
        yield encoder.no_features(0)
        hits = ([entries[row] for row in rows if row in entries] for rows in groups)
        found = spread(partial(_extract, load_local_coder()), hits, client, chunk=8)
        for rows, block in zip(groups, progress(found, "reading pictures", len(groups)), strict=True):
            if block is None and rows[0] in entries:
                unread.extend(rows)
            yield encoder.no_features(len(rows)) if block is None else block

    if snapshot.columns:
        writer.stage_column(FEATURES_COLUMN, features())
    writer.stage_encoder(encoder)
    query = (
        "SELECT sources.* FROM entries JOIN sources ON sources.id = source WHERE key = ? AND root IS NOT NULL"
    )
    records = (
        each for key in snapshot.keys[unread].tolist() for each in writer.database.execute(query, [key])
    )
    writer.commit(restamped=[Source.from_sql(each)._replace(step=None) for each in records])
    if unread:
        message = (
            f"{len(unread)} entries have no local features until their pictures are there and indexed again"
        )
        warnings.warn(message, SlemposeWarning, stacklevel=3)


def _extract(coder: LocalCoder, entries: list[Hit]) -> NDArray[np.uint8] | None:
    """The rows of one file's entries; None unless it still is what was indexed."""
    if not entries or (file := entries[0].file) is None or file.state() != "present":
        return None
    try:
        pictures = pictures_of(file.path, [each.frame for each in entries])
        rows = {frame: coder.encode(picture) for frame, picture in pictures}
        return np.stack([rows[each.frame] for each in entries])
    except (OSError, InputError, KeyError):
        return None
