"""Local features, which find a detail and say where it lies. docs/methods/local-features.md explains them."""

from slempose.retrieval.local.coder import FEATURES_BYTES, FEATURES_COLUMN, LocalCoder, load_local_coder
from slempose.retrieval.local.inverted_file import BLOCK_ROWS, POSTINGS_BYTES, asmk_scores, invert
from slempose.retrieval.local.matching import Alignment, QueryFeatures
from slempose.retrieval.local.stored import StoredFeatures

__all__ = [
    "BLOCK_ROWS",
    "FEATURES_BYTES",
    "FEATURES_COLUMN",
    "POSTINGS_BYTES",
    "Alignment",
    "LocalCoder",
    "QueryFeatures",
    "StoredFeatures",
    "asmk_scores",
    "invert",
    "load_local_coder",
]
