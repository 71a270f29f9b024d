"""A searchable collection on disk. docs/search.md describes its files and what they guarantee."""

from slempose.retrieval.index.index import Index
from slempose.retrieval.index.pool import fit_slem
from slempose.retrieval.index.records import Changes, Hit
from slempose.retrieval.index.update import update_index

__all__ = ["Changes", "Hit", "Index", "fit_slem", "update_index"]
