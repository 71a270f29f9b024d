"""A searchable collection on disk. docs/search.md describes its files and what they guarantee."""

from slempose.search.index import Index
from slempose.search.pool import fit_slem
from slempose.search.query import Candidates, Query
from slempose.search.records import Changes, Hit
from slempose.search.stages import Stages
from slempose.search.update import update_index

__all__ = ["Candidates", "Changes", "Hit", "Index", "Query", "Stages", "fit_slem", "update_index"]
