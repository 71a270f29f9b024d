"""The indexed files under their root folders: finding one, and noticing when a root has moved or is gone."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from slempose.errors import FormatError
from slempose.search import catalogue
from slempose.search.catalogue import Id, from_sql, path_from_sql, to_sql
from slempose.search.files import is_missing, walk
from slempose.search.records import Source
from slempose.search.writer import Writer

_PAGE = 4096
_SAME_STAMP = "size = ? AND modified = ? AND root IS NOT NULL"
_SAME_CONTENT = f"""{_SAME_STAMP} AND digest = ? AND step = ?
    AND EXISTS (SELECT 1 FROM entries WHERE source = sources.id AND removed IS NULL)"""


class Roots:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._run = writer.database.execute
        unused = "NOT EXISTS (SELECT 1 FROM sources WHERE sources.root = roots.root)"
        self._run(f"DELETE FROM roots WHERE {unused}")
        self.paths = catalogue.read_roots(writer.database, writer.folder)
        self.adopted: Counter[tuple[int, int]] = Counter()
        """How many files were found, unchanged, under another root: by (former root, present root)."""
        self._recorded: set[int] = set()

    def containing(self, folder: Path) -> int:
        """The deepest known root that holds `folder`; failing that, it becomes a root itself."""
        known = [root for root, path in self.paths.items() if folder.is_relative_to(path)]
        root = max(
            known, key=lambda root: len(self.paths[root].parts), default=max(self.paths, default=0) + 1
        )
        if root not in self._recorded:
            path = self.paths.setdefault(root, folder)
            names = to_sql(str(path)), to_sql(os.path.relpath(path, self._writer.folder))
            self._run("INSERT OR REPLACE INTO roots VALUES (?, ?, ?)", [root, *names])
            self._recorded.add(root)
        return root

    def source(self, name: Id) -> Source | None:
        return self._first("id = ?", to_sql(name))

    def has_stamp(self, file: Source) -> bool:
        """Whether any indexed file has this one's size and time."""
        return self._first(_SAME_STAMP, file.size, file.modified) is not None

    def twin_of(self, file: Source) -> Source | None:
        """An indexed file with the same stamp and bytes, whose rows can be copied."""
        return self._first(_SAME_CONTENT, file.size, file.modified, file.digest, file.step)

    def path_of(self, source: Source) -> Path:
        return self.paths.get(source.root or 0, Path()) / str(source.file)

    def follow_moves(self) -> None:
        """A root has moved if it is gone and most of its files have turned up under another."""
        for (former, present), count in self.adopted.items():
            (left,) = self._run("SELECT count(*) FROM sources WHERE root = ?", [former]).fetchone()
            if left <= count and not any(walk(self.paths[former], videos=True)):
                self._run("UPDATE sources SET root = ? WHERE root = ?", [present, former])

    def has_lost_everything(self, root: int, folder: Path) -> bool:
        """As a mount point has, when its disk is away."""
        paths = (path for _, path in self.files(root, folder))
        first = next(paths, None)
        return first is not None and is_missing(first) and all(map(is_missing, paths))

    def files(self, root: int, folder: Path) -> Iterator[tuple[Id, Path]]:
        """The indexed files below `folder`. Read in pages, so that no lock is held long."""
        query = f"SELECT id, file FROM sources WHERE root = ? AND id > ? ORDER BY id LIMIT {_PAGE}"
        after: object = float("-inf")
        while page := self._run(query, [root, after]).fetchall():
            after = page[-1][0]
            for source, file in page:
                path = self.paths[root] / path_from_sql(file)
                if path.is_relative_to(folder):
                    yield from_sql(source), path

    def _first(self, where: str, *values: object) -> Source | None:
        query = f"SELECT * FROM sources WHERE {where} LIMIT 1"
        for name, root, file, *stamp in self._run(query, values).fetchall():
            if root is not None and root not in self.paths:
                raise FormatError(f"{self._writer.folder} is damaged: a file's folder is not listed")
            return Source(from_sql(name), root, file and path_from_sql(file), *stamp)
        return None
