"""Reading an index's inverted file of local features."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from slempose.errors import FormatError
from slempose.retrieval.local import BLOCK_ROWS, FEATURES_COLUMN, invert
from slempose.search.store.columns import POSTINGS_COLUMN
from slempose.search.store.snapshot import Snapshot


def posting_blocks(snapshot: Snapshot) -> list[NDArray[np.uint8]]:
    """The stored blocks, and then one for the rows that fill no block yet, which is made in memory."""
    blocks = list(snapshot.columns[POSTINGS_COLUMN])
    if len(rest := snapshot.columns[FEATURES_COLUMN][len(blocks) * BLOCK_ROWS :]):
        rows, last = snapshot.cache.get(POSTINGS_COLUMN, (None, None))
        if rows != snapshot.state.rows:
            last = invert(rest)
            snapshot.cache[POSTINGS_COLUMN] = snapshot.state.rows, last
        blocks.append(last)
    return blocks


@contextmanager
def reading_features(snapshot: Snapshot) -> Iterator[None]:
    """The kernels refuse impossible bytes with a ValueError, which here means damage."""
    try:
        yield
    except ValueError as error:
        raise FormatError(f"{snapshot.folder} is damaged: in its local features, {error}") from error
