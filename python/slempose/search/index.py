"""The public face of an index."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal, Self

from numpy.typing import ArrayLike

from slempose.cluster import Cluster, connect
from slempose.errors import InputError
from slempose.io.atomic import PathLike
from slempose.io.images import ImageLike
from slempose.retrieval.rows import check_whole
from slempose.retrieval.slem import Slem
from slempose.search.dates import Date
from slempose.search.duplicates import Group, find_duplicates
from slempose.search.ingest.images import AddOptions, OnProgress, add_images
from slempose.search.ingest.local_features import add_local_features
from slempose.search.ingest.shortlist import add_shortlist
from slempose.search.ingest.vectors import add_vectors
from slempose.search.listing import browse, describe_index, entry_of
from slempose.search.records import Changes, Hit, Id, Info, Page
from slempose.search.request import Request, own_stages
from slempose.search.selection import Selection
from slempose.search.settings import IndexSettings
from slempose.search.stages import Stages
from slempose.search.store import catalogue, writer
from slempose.search.store.creation import creating
from slempose.search.store.names import check_id, check_ids
from slempose.search.store.snapshot import Snapshot

WAIT_SECONDS = 30.0

Images = ImageLike | Iterable[ImageLike]
Ids = Id | Iterable[Id]


class Index:
    """Pictures, people or vectors on disk, searchable by example. Get one from `create` or `open`.

    Every call sees the latest commit, by any process. It is safe to share between threads, and to pickle.
    """

    def __init__(self, path: PathLike, *, wait: float = WAIT_SECONDS) -> None:
        self.path: Path = Path(path).resolve()
        self._wait: float = writer.check_wait(wait)
        self._snapshot: Snapshot | None = Snapshot.take(self.path)

    @classmethod
    def create(
        cls,
        path: PathLike,
        *,
        images: Images | None = None,
        vectors: ArrayLike | PathLike | None = None,
        ids: Ids | None = None,
        descriptor: Any = None,
        slem: Slem | PathLike | Literal["default"] | None = "default",
        negatives: ArrayLike | PathLike | None = None,
        join_collection: bool = False,
        dimensions: int | None = None,
        precision: Literal["float32", "float16"] | None = None,
        local_features: bool | None = None,
        exclude: str | Iterable[str] = (),
        wait: float = WAIT_SECONDS,
        client: Cluster = None,
    ) -> Self:
        """Make an index in a new or empty folder, and `add` any `images` or `vectors` to it.

        Args:
            descriptor: A name such as "vlad" (the default for pictures) or "pose", a file, a descriptor,
                or a pose model.
            slem: A `Slem` or its file, or None for plain cosines. By default, the descriptor's own, if any.
            negatives: A folder, a vector file or an array to fit a copy of `slem` on; linear by default.
            join_collection: Add a sample of the first entries to the SLEM's pool.
            dimensions: Project the stored vectors to this many.
            precision: "float16" halves the stored vectors' size. It is the default with local features.
            local_features: Keep what finds and verifies a detail. By default, if whole pictures come first.
            exclude: As in `add`.
            wait: As in `open`.
            client: A Dask client or a scheduler's address.
        """
        settings = IndexSettings(
            descriptor, slem, negatives, join_collection, dimensions, precision, local_features
        )
        folder = Path(path).resolve()
        with creating(folder, lambda: settings.encoder(images is not None, client), wait):
            index = cls.open(folder, wait=wait)
            if images is not None or vectors is not None or ids is not None or exclude:
                index.add(images, vectors=vectors, ids=ids, exclude=exclude, client=client)
        return index

    @classmethod
    def open(cls, path: PathLike, *, wait: float = WAIT_SECONDS) -> Self:
        """An existing index. A change waits `wait` seconds for another writer, then raises TimeoutError."""
        return cls(path, wait=wait)

    def add(
        self,
        images: Images | None = None,
        *,
        vectors: ArrayLike | PathLike | None = None,
        ids: Ids | None = None,
        prune: bool = False,
        exclude: str | Iterable[str] = (),
        stop_excluding: str | Iterable[str] = (),
        step: int = 1,
        on_progress: OnProgress | None = None,
        client: Cluster = None,
    ) -> Changes:
        """Add entries; one with an existing id replaces it.

        Args:
            images: A folder, a picture or video, or a list of them. Only what has changed is described, a
                bad file among several is skipped with a warning, and work is committed every few seconds.
            vectors: A matrix or a vector file. All its rows are committed, or none.
            ids: Strings or integers. By default, paths relative to the folder, or the next free numbers.
            prune: Forget the folder's files, or the vector file's rows, that are gone.
            exclude: Patterns such as "*.gif" or "2019/drafts" to leave out. The index remembers them.
            stop_excluding: Remembered patterns to drop.
            step: Index every `step`-th frame of a video.
            on_progress: Is called with the number of files that are done, and that of all.
        """
        if (images is None) == (vectors is None):
            raise InputError("give either images or vectors")
        options = AddOptions(
            prune=prune,
            exclude=_patterns(exclude),
            stop_excluding=_patterns(stop_excluding),
            step=check_whole(step, "step"),
            on_progress=on_progress,
        )
        with connect(client) as connected, self._writing() as changing:
            if images is not None:
                return add_images(changing, images, ids, options, connected)
            options.refuse_patterns()
            return add_vectors(changing, vectors, ids, prune=prune, client=connected)

    def add_local_features(self, *, client: Cluster = None) -> None:
        """For an index that has none. It reads every picture again, and commits once, at the end."""
        with connect(client) as connected, self._writing() as changing:
            add_local_features(changing, connected)

    def remove(self, ids: Ids) -> int:
        """Remove entries, or all that a file gave, and count them. An unknown id refuses the whole call."""
        names = check_ids(ids)
        with self._writing() as changing:
            return changing.remove(names)

    def search(
        self,
        image: ImageLike | None = None,
        *,
        k: int = 10,
        box: ArrayLike | None = None,
        vector: ArrayLike | None = None,
        id: Id | None = None,
        pose: Any = None,
        like: Ids = (),
        unlike: Ids = (),
        mirror: bool = False,
        within: PathLike | None = None,
        since: Date | None = None,
        until: Date | None = None,
        min_score: float | None = None,
        exact: bool = False,
        stages: Stages | None = None,
        client: Cluster = None,
    ) -> list[Hit]:
        """The best `k` entries for one query, best first; fewer if the index has fewer.

        Args:
            image: A path, an RGB array or a PIL image.
            box: x1, y1, x2, y2: the part of the picture or entry to search for; for poses, the subject.
            vector: A descriptor, as `add` takes them.
            id: An entry, which is left out of its own hits.
            pose: `Poses`, an array (joints, 2 or 3), or a dict of joint names to x, y and maybe confidence.
            like: Entries to find more of, with or without another query. They are left out of the hits.
            unlike: Entries that were wrong. They are left out too.
            mirror: Match the mirror image of `image` or `pose` too.
            within: A folder, as it starts the ids or as a path.
            since, until: Dates such as "2019", "2019-05" or "2019-05-31". Both are included.
            min_score: The lowest score of a hit.
            exact: Scan every entry even if the index has a short list. A `client` always does.
            stages: In place of `self.stages`.
        """
        liked = check_ids(like)
        if (given := sum(query is not None for query in (image, vector, id, pose))) != 1 and (
            given or not liked
        ):
            raise InputError("give exactly one of an image, vector=, id= and pose=, or only like=")
        if box is not None and image is None and id is None:
            raise InputError("a box needs an image or an entry")
        if mirror and image is None and pose is None and box is None:
            raise InputError("only an image or a pose can be mirrored")
        request = Request(
            latest=self.snapshot,
            stages=stages,
            selection=Selection.of(within, since, until),
            min_score=min_score,
            k=k,
            entry=None if id is None else check_id(id),
            like=liked,
            unlike=check_ids(unlike),
            exact=exact,
            client=client,
        )
        if vector is not None:
            return request.by_vector(vector)
        if pose is not None:
            return request.by_pose(pose, mirror)
        if image is None and box is None:
            return request.by_entries()
        return request.by_image(image, box, mirror)

    def search_many(
        self,
        vectors: ArrayLike,
        *,
        k: int = 10,
        within: PathLike | None = None,
        since: Date | None = None,
        until: Date | None = None,
        min_score: float | None = None,
        exact: bool = False,
        client: Cluster = None,
    ) -> list[list[Hit]]:
        """The hits of each row; far faster than one `search` each."""
        selection = Selection.of(within, since, until)
        with connect(client) as connected:
            return Request(
                latest=self.snapshot,
                k=k,
                selection=selection,
                min_score=min_score,
                exact=exact,
                client=connected,
            ).by_vectors(vectors)

    @property
    def stages(self) -> Stages:
        """How this index answers, as a start for stages of your own."""
        return own_stages(self.snapshot().encoder)

    def browse(
        self,
        *,
        within: PathLike | None = None,
        since: Date | None = None,
        until: Date | None = None,
        order: Literal["name", "newest", "oldest"] = "name",
        start: int = 0,
        count: int = 100,
    ) -> Page:
        """`count` entries from the `start`-th on, among those that `search` would consider."""
        return browse(self.snapshot, Selection.of(within, since, until), order, start, count)

    def info(self) -> Info:
        return describe_index(self.snapshot())

    def duplicates(self, *, threshold: float | None = None, similar: bool = False) -> list[Group]:
        """Groups of files with the same bytes or picture, largest first, each with its best copy first.

        Args:
            threshold: Group by cosines of at least this instead. Vectors and poses always are: by default at
                0.7 with a SLEM, 0.95 without, and 0.999 for poses.
            similar: Also group separate shots of one scene.
        """
        return find_duplicates(self.snapshot(), threshold=threshold, similar=similar)

    def build_shortlist(self, *, queries: ArrayLike | None = None) -> float:
        """Keep compressed vectors, from which faiss picks the few entries that a search then scores.

        Returns the share of the exact best 10 that it finds for typical `queries`, which set its length.
        By default those are a sample of the entries.
        """
        with self._writing() as changing:
            return add_shortlist(changing, queries)

    def compact(self) -> None:
        """Reclaim the space of removed entries now. Otherwise that happens once they are a third."""
        with self._writing() as changing:
            if changing.state.removed:
                changing.compact()

    def verify(self) -> None:
        """Check every stored row against its checksum, and the catalogue; damage raises `FormatError`."""
        self.snapshot().verify()

    @property
    def ids(self) -> list[Id]:
        """Every entry's id, in the order of adding."""
        return catalogue.live_ids(self.path)

    def close(self) -> None:
        """Let go of the mapped files. A later call maps them again."""
        self._snapshot = None

    def __len__(self) -> int:
        return len(self.snapshot())

    def __contains__(self, id: Id) -> bool:
        return bool(catalogue.live_ids(self.path, check_id(id)))

    def __getitem__(self, id: Id) -> Hit:
        """An entry's file, frame and box, as a hit with the score 1."""
        return entry_of(self.snapshot, check_id(id))

    def __iter__(self) -> Iterator[Id]:
        return iter(self.ids)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_snapshot": None}

    def __repr__(self) -> str:
        return f"Index.open({str(self.path)!r})"

    def snapshot(self) -> Snapshot:
        """The latest commit, as the stages of a search see it."""
        self._snapshot = snapshot = Snapshot.take(self.path, self._snapshot)
        return snapshot

    def _writing(self) -> AbstractContextManager[writer.Writer]:
        return writer.writing(self.path, self.snapshot, self._wait)


def _patterns(given: str | Iterable[str]) -> list[str]:
    patterns = [os.fspath(each) for each in ([given] if isinstance(given, str | os.PathLike) else given)]
    if not all(each.strip("/ ") for each in patterns):
        raise InputError("a pattern to exclude cannot be empty")
    return patterns
