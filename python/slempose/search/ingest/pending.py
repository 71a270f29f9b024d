"""Pictures that are done but not yet committed. They are committed every few seconds, so a run can resume."""

import time

import numpy as np

from slempose.search.ingest.describing import Task
from slempose.search.records import Id
from slempose.search.store.columns import POSTINGS_COLUMN
from slempose.search.store.encoder import SAMPLE_ROWS, RowEncoder
from slempose.search.store.names import from_sql, to_sql
from slempose.search.store.sources import Entry, Source, box_from_sql
from slempose.search.store.writer import Writer

COMMIT_SECONDS = 2.0
_COMMIT_FILES = 512
_ROWS_PER_BLOCK = 512


class Pending:
    def __init__(self, writer: Writer, encoder: RowEncoder) -> None:
        self._writer, self._encoder = writer, encoder
        self._clear()

    def _clear(self) -> None:
        self.described: list[Task] = []
        self.restamped: list[Source] = []
        """Files whose bytes are as they were, with their new place, size and time."""
        self.renamed: list[tuple[Source, Source]] = []
        """Files that have moved, before and after."""
        self.removed: list[Id] = []
        self._copied: list[Source] = []
        self._since = time.monotonic()

    def copy(self, twin: Source, source: Source) -> None:
        """Give a file the rows that were stored for the same bytes."""
        snapshot, fields = self._writer.latest(), "key, id, frame, time, x1, y1, x2, y2"
        found = snapshot.select(self._writer.database, fields, "source = ?", to_sql(twin.id)).fetchall()
        entries = []
        for _, name, frame, seconds, *box in found:
            suffix = twin.suffix_of(from_sql(name))
            entries.append(Entry(source.entry_id(suffix), source.id, frame, seconds, box_from_sql(box)))
        rows = snapshot.rows_of(entry[0] for entry in found)
        copied = snapshot.columns.keys() - {"keys", POSTINGS_COLUMN}
        self._writer.stage({name: snapshot.columns[name][rows] for name in copied}, entries)
        self._copied.append(source)

    def commit_if_due(self) -> None:
        if self._encoder.needs_sample:
            due = len(self.described) >= SAMPLE_ROWS
        else:
            waiting = len(self.described) + len(self._copied) + len(self.restamped) + len(self.renamed)
            due = waiting >= _COMMIT_FILES or time.monotonic() - self._since >= COMMIT_SECONDS
        if due:
            self.commit()

    def commit(self) -> None:
        self._stage_described()
        replaced = [*self._copied, *(task.source for task in self.described)]
        if replaced:
            self._writer.stage_encoder(self._encoder)
        if replaced or self.restamped or self.renamed or self.removed:
            self._writer.commit(
                replaced=replaced, restamped=self.restamped, renamed=self.renamed, removed=self.removed
            )
        self._clear()

    def _stage_described(self) -> None:
        if not (entries := [entry for task in self.described for entry in task.entries]):
            return
        vectors = np.concatenate([task.vectors for task in self.described if task.vectors is not None])
        features = [row for task in self.described for row in task.features]
        self._encoder = self._encoder.settled(vectors)
        for first in range(0, len(entries), _ROWS_PER_BLOCK):
            part = slice(first, first + _ROWS_PER_BLOCK)
            block = self._encoder.encode(vectors[part], np.stack(features[part]) if features else None)
            self._writer.stage(block, entries[part])
