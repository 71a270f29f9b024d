"""Pictures that are done but not yet committed. They are committed every few seconds, so a run can resume."""

import itertools
import time

import numpy as np

from slempose.retrieval.rows import blocks
from slempose.search.catalogue import Id, from_sql, to_sql
from slempose.search.encoder import SAMPLE_ROWS, Encoder
from slempose.search.files import Job
from slempose.search.records import Entry, Source, box_from_sql
from slempose.search.writer import Writer

COMMIT_SECONDS = 2.0
_COMMIT_FILES = 512


class Pending:
    def __init__(self, writer: Writer, encoder: Encoder) -> None:
        self._writer, self._encoder = writer, encoder
        self._clear()

    def _clear(self) -> None:
        self.described: list[Job] = []
        self.restamped: list[Source] = []
        """Files whose bytes are as they were, with their new place, size and time."""
        self.superseded: list[Id] = []
        """The former ids of files that a wider root has renamed."""
        self._copied: list[Source] = []
        self._since = time.monotonic()

    def copy(self, twin: Source, source: Source) -> None:
        """Give a renamed file the rows that were stored for the same bytes."""
        snapshot, fields = self._writer.latest(), "key, id, frame, time, x1, y1, x2, y2"
        found = snapshot.select(self._writer.database, fields, "source = ?", to_sql(twin.id)).fetchall()
        entries = []
        for _, name, frame, seconds, *box in found:
            suffix = str(from_sql(name)).removeprefix(str(twin.id))
            entries.append(Entry(source.entry_id(suffix), source.id, frame, seconds, box_from_sql(box)))
        rows = snapshot.rows_of(entry[0] for entry in found)
        self._writer.stage(
            {name: each[rows] for name, each in snapshot.columns.items() if name != "keys"}, entries
        )
        self._copied.append(source)

    def commit_if_due(self) -> None:
        if self._encoder.needs_sample:
            due = len(self.described) >= SAMPLE_ROWS
        else:
            waiting = len(self.described) + len(self._copied) + len(self.restamped)
            due = waiting >= _COMMIT_FILES or time.monotonic() - self._since >= COMMIT_SECONDS
        if due:
            self.commit()

    def commit(self) -> None:
        if entries := [entry for job in self.described for entry in job.entries]:
            vectors = np.concatenate([job.vectors for job in self.described if job.vectors is not None])
            self._encoder = self._encoder.settled(vectors)
            remaining = iter(entries)
            for block in blocks(vectors, np.float32):
                self._writer.stage(self._encoder.encode(block), list(itertools.islice(remaining, len(block))))
        replaced = [*self._copied, *(job.source for job in self.described)]
        if replaced or self.restamped:
            self._writer.stage_encoder(self._encoder)
            self._writer.commit(replaced=replaced, restamped=self.restamped, removed=self.superseded)
        self._clear()
