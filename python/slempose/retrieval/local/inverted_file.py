"""ASMK's inverted file, in blocks of a fixed size, so that it can grow on disk and be read by mapping."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from slempose._core import local_matching
from slempose.retrieval.local.codebook import WORDS
from slempose.retrieval.local.features import LENGTH, Floats
from slempose.retrieval.local.stored import MOST_FEATURES, ROW

BLOCK_ROWS = 1024
_BLOCK = np.dtype(
    [
        ("codes", "u1", (BLOCK_ROWS * MOST_FEATURES, LENGTH // 8)),
        ("pictures", "<u2", BLOCK_ROWS * MOST_FEATURES),
        ("word_counts", "<u2", BLOCK_ROWS),
        ("starts", "<u4", WORDS + 1),
    ]
)
POSTINGS_BYTES = _BLOCK.itemsize

_LEAST_AGREEMENT, _SELECTIVITY = 0.1875, 3
_AGREEMENTS = np.linspace(1, -1, LENGTH + 1, dtype=np.float32)
_WEIGHTS = np.where(_AGREEMENTS >= _LEAST_AGREEMENT, _AGREEMENTS**_SELECTIVITY, 0)


def invert(rows: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The block, of `POSTINGS_BYTES`, for up to `BLOCK_ROWS` rows of stored features."""
    block, stored = np.zeros(POSTINGS_BYTES, np.uint8), np.ascontiguousarray(rows).view(ROW)[:, 0]
    local_matching.invert(stored["words"], stored["lengths"], stored["signs"], **_parts(block))
    return block


def asmk_scores(block: NDArray[np.uint8], words: NDArray[np.uint16], codes: NDArray[np.uint8]) -> Floats:
    """From 0 to 1, for each of the block's `BLOCK_ROWS` places."""
    return local_matching.asmk_scores(words, codes, _WEIGHTS, **_parts(block))


def postings(block: NDArray[np.uint8], words: range) -> tuple[NDArray[Any], ...]:
    """The word, the picture and the code of each posting of some consecutive words."""
    parts = _parts(block)
    starts = parts["starts"][words.start : words.stop + 1].astype(np.int64)
    if (np.diff(starts, append=len(parts["pictures"])) < 0).any():
        raise ValueError("a word's postings lie outside the inverted file")
    chosen = slice(starts[0], starts[-1])
    return np.repeat(words, np.diff(starts)), parts["pictures"][chosen], parts["codes"][chosen]


def _parts(block: NDArray[np.uint8]) -> dict[str, NDArray[Any]]:
    fields = block.view(_BLOCK)[0]
    return {name: fields[name] for name in ("starts", "word_counts", "pictures", "codes")}
