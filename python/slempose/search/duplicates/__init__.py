"""Entries that have the same bytes, show the same picture, or are similar. See docs/duplicates.md."""

from slempose.search.duplicates.finding import find_duplicates
from slempose.search.duplicates.moved_list import MOVED_LIST
from slempose.search.duplicates.records import Duplicate, Group

__all__ = ["MOVED_LIST", "Duplicate", "Group", "find_duplicates"]
