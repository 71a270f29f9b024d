"""The indexed files, by where they are and by what they hold. No lookup grows with the index."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from slempose.search.files import digest_of, is_missing, real_place
from slempose.search.records import Id
from slempose.search.store.names import to_sql
from slempose.search.store.sources import Roots, Source
from slempose.search.store.writer import Writer

_FILES_TRIED = 16
"""Of a root folder that may have moved."""
_PAGE = 4096


class Places:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._run = writer, writer.database.execute
        self.roots = Roots(writer.database, writer.folder)
        self._ways: dict[Path, list[tuple[int, Path]]] = {}
        self._tried_moves: set[tuple[int, int]] = set()
        self._given_ids: set[Id] = set()
        if writer.state.place != str(writer.folder):
            self._follow_index()

    def root_for(self, folder: Path) -> int:
        """The deepest root in use that holds `folder`; failing that, it becomes a root itself."""
        above = self._roots_above(folder)
        used = (root for root, _ in above if self._first("root = ?", root))
        same = (root for root, way in above if not way.parts)
        root = next(itertools.chain(used, same), None)
        return self.roots.record(folder) if root is None else root

    def path_of(self, source: Source) -> Path:
        return self.roots[source.root or 0] / str(source.file)

    def file_of(self, path: Path, root: int) -> str:
        return path.relative_to(self.roots[root]).as_posix()

    def with_id(self, name: Id) -> Source | None:
        return self._first("id = ?", to_sql(name))

    def at(self, path: Path) -> Source | None:
        """What was indexed at this place, or where its linked folder leads, without an id of the user's."""
        if path.parent not in self._ways:
            parents = dict.fromkeys([path.parent, real_place(path).parent])
            self._ways[path.parent] = [way for parent in parents for way in self._roots_above(parent)]
        files = ((root, to_sql((way / path.name).as_posix())) for root, way in self._ways[path.parent])
        return next(
            filter(None, (self._first("root = ? AND file = ? AND NOT named", *f) for f in files)), None
        )

    def has_size(self, size: int | None) -> bool:
        return self._first("size = ? AND +root IS NOT NULL", size) is not None

    def with_content(self, file: Source) -> list[Source]:
        return self._select("size = ? AND digest = ? AND +root IS NOT NULL", file.size, file.digest)

    def twin_of(self, file: Source) -> Source | None:
        """An indexed file with the same bytes, whose rows can be copied."""
        has_entries = "EXISTS (SELECT 1 FROM entries WHERE source = sources.id AND removed IS NULL)"
        where = f"size = ? AND digest = ? AND step = ? AND +root IS NOT NULL AND {has_entries}"
        return self._first(where, file.size, file.digest, file.step)

    def free_id(self, root: int, file: str, own: Id | None = None) -> str:
        """The path from the root. If another file has that id, the folders above are put before it."""
        parts = (self.roots[root] / file).parts[1:]
        longer = ("/".join(parts[-depth:]) for depth in range(len(Path(file).parts), len(parts) + 1))
        numbered = (f"{file} ({copy})" for copy in itertools.count(2))
        name = next(
            name for name in itertools.chain(longer, numbered) if name == own or not self._is_taken(name)
        )
        self._given_ids.add(name)
        return name

    def below(self, folder: Path) -> Iterator[Source]:
        """The files below `folder` whose roots are at or above it."""
        for root, way in self._roots_above(folder):
            start = f"{way.as_posix()}/" if way.parts else ""
            # "0" follows "/". Names that are not UTF-8 are blobs, which follow all text.
            spans = (
                [(start, f"{start[:-1]}0"), (b"", b"\xff" * 256)]
                if isinstance(to_sql(start), str) and start
                else [("", b"\xff" * 256)]
            )
            for first, last in spans:
                yield from (
                    each for each in self._between(root, first, last) if str(each.file).startswith(start)
                )

    def inside(self, folder: Path) -> Iterator[Source]:
        """The files of the roots that lie below `folder`."""
        start = str(folder).rstrip("/")
        query = "SELECT root FROM roots WHERE path > ? AND path < ?"
        for (root,) in self._run(query, [to_sql(f"{start}/"), to_sql(f"{start}0")]).fetchall():
            yield from self._select("root = ?", root)

    def follow_move(self, former: Source, root: int) -> bool:
        """If the whole root folder of `former` has moved to `root`, its files are given to that."""
        if former.root is None or former.root == root or (former.root, root) in self._tried_moves:
            return False
        self._tried_moves.add((former.root, root))
        if not is_missing(self.path_of(former)):
            return False
        tried = self._sample(former.root)
        if not all(is_missing(self.path_of(each)) for each in tried) or not _holds(self.roots[root], tried):
            return False
        unknown = "file NOT IN (SELECT file FROM sources WHERE root = ?1 AND NOT named)"
        self._run(f"UPDATE sources SET root = ?1 WHERE root = ?2 AND {unknown}", [root, former.root])
        return True

    def _follow_index(self) -> None:
        """The index was moved or copied, perhaps along with its folders."""
        for root in self.roots.in_use():
            before, beside = self.roots.possible_places(root)
            if before != beside and beside.is_dir() and _holds(beside, self._sample(root)):
                self.roots.record(beside, root)
            elif self.roots[root].is_dir():
                self.roots.record(self.roots[root], root)
        self._writer.stage_state(place=str(self._writer.folder))

    def _roots_above(self, folder: Path) -> list[tuple[int, Path]]:
        """Deepest first, each with the way from it down to `folder`."""
        found = []
        for above in (folder, *folder.parents):
            for (root,) in self._run(
                "SELECT root FROM roots WHERE path = ?", [to_sql(str(above))]
            ).fetchall():
                self.roots[root] = above
                found.append((root, folder.relative_to(above)))
        return found

    def _is_taken(self, name: str) -> bool:
        return name in self._given_ids or self._writer.has(name)

    def _sample(self, root: int) -> list[Source]:
        return self._select(f"root = ? ORDER BY digest LIMIT {_FILES_TRIED}", root)

    def _between(self, root: int, first: object, last: object) -> Iterator[Source]:
        """Read in pages, so that no lock is held long."""
        where = f"root = ? AND (file, id) > (?, ?) AND file < ? ORDER BY file, id LIMIT {_PAGE}"
        after: tuple[object, object] = first, float("-inf")
        while page := self._select(where, root, *after, last):
            after = to_sql(str(page[-1].file)), to_sql(page[-1].id)
            yield from page

    def _first(self, where: str, *values: object) -> Source | None:
        return next(iter(self._select(f"{where} LIMIT 1", *values)), None)

    def _select(self, where: str, *values: object) -> list[Source]:
        return list(map(Source.from_sql, self._run(f"SELECT * FROM sources WHERE {where}", values)))


def _holds(folder: Path, files: list[Source]) -> bool:
    """Whether half of the files are in `folder` under their names, and fewer such names hold other bytes."""
    same = []
    for file in files:
        with suppress(OSError):
            path = folder / str(file.file)
            same.append(path.stat().st_size == file.size and digest_of(path) == file.digest)
    return 2 * sum(same) >= len(files) and 2 * sum(same) > len(same)
