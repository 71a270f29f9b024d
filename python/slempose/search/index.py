"""The public face of an index."""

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
from slempose.search import catalogue, writer
from slempose.search.add_images import add_images
from slempose.search.add_shortlist import add_shortlist
from slempose.search.add_vectors import add_vectors
from slempose.search.catalogue import Id, check_id, check_ids
from slempose.search.creation import creating
from slempose.search.duplicates import find_duplicates
from slempose.search.records import Changes, Hit
from slempose.search.search import Search
from slempose.search.settings import Settings
from slempose.search.snapshot import Snapshot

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
        precision: Literal["float32", "float16"] = "float32",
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
            precision: "float16" halves the stored vectors' size.
            wait: As in `open`.
            client: A Dask client or a scheduler's address.
        """
        settings = Settings(descriptor, slem, negatives, join_collection, dimensions, precision)
        folder = Path(path).resolve()
        with creating(folder, lambda: settings.encoder(images is not None, client), wait):
            index = cls.open(folder, wait=wait)
            if images is not None or vectors is not None or ids is not None:
                index.add(images, vectors=vectors, ids=ids, client=client)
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
        step: int = 1,
        client: Cluster = None,
    ) -> Changes:
        """Add entries; one with an existing id replaces it.

        Args:
            images: A folder, a picture or video, or a list of them. Only what has changed is described, a
                bad file among several is skipped with a warning, and work is committed every few seconds.
            vectors: A matrix or a vector file. All its rows are committed, or none.
            ids: Strings or integers. By default, paths relative to the folder, or the next free numbers.
            prune: Forget the folder's files, or the vector file's rows, that are gone.
            step: Index every `step`-th frame of a video.
        """
        if (images is None) == (vectors is None):
            raise InputError("give either images or vectors")
        check_whole(step, "step")
        with connect(client) as connected, self._writing() as changing:
            if images is None:
                return add_vectors(changing, vectors, ids, prune=prune, client=connected)
            return add_images(changing, images, ids, prune=prune, step=step, client=connected)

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
        mirror: bool = False,
        exact: bool = False,
        client: Cluster = None,
    ) -> list[Hit]:
        """The best `k` entries for one query, best first; fewer if the index has fewer.

        Args:
            image: A path, an RGB array or a PIL image.
            box: x1, y1, x2, y2: the part of the picture, or in an index of poses the subject, to search for.
            vector: A descriptor, as `add` takes them.
            id: An entry, which is left out of its own hits.
            pose: `Poses`, an array (joints, 2 or 3), or a dict of joint names to x, y and maybe confidence.
            mirror: Match the mirror image of `image` or `pose` too.
            exact: Scan every entry even if the index has a short list. A `client` always does.
        """
        if sum(query is not None for query in (image, vector, id, pose)) != 1:
            raise InputError("give exactly one of an image, vector=, id= and pose=")
        if box is not None and image is None:
            raise InputError("a box needs an image")
        if mirror and image is None and pose is None:
            raise InputError("only an image or a pose can be mirrored")
        search = Search(self._latest, k, exact, client)
        if id is not None:
            return search.by_id(check_id(id))
        return search.by_picture(image, box, pose, mirror) if vector is None else search.by_vector(vector)

    def search_many(
        self, vectors: ArrayLike, *, k: int = 10, exact: bool = False, client: Cluster = None
    ) -> list[list[Hit]]:
        """The hits of each row; far faster than one `search` each."""
        with connect(client) as connected:
            return Search(self._latest, k, exact, connected).by_vectors(vectors)

    def duplicates(self, *, threshold: float | None = None) -> list[list[Hit]]:
        """Groups linked by scores of at least `threshold`, largest first. A hit's score is its best link.

        The default is 0.7 with a SLEM, 0.95 without, and 0.999 for poses.
        """
        return find_duplicates(self._latest(), threshold)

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
        self._latest().verify()

    @property
    def ids(self) -> list[Id]:
        """Every entry's id, in the order of adding."""
        return catalogue.live_ids(self.path)

    def close(self) -> None:
        """Let go of the mapped files. A later call maps them again."""
        self._snapshot = None

    def __len__(self) -> int:
        return len(self._latest())

    def __contains__(self, id: Id) -> bool:
        return bool(catalogue.live_ids(self.path, check_id(id)))

    def __getitem__(self, id: Id) -> Hit:
        """An entry's file, frame and box, as a hit with the score 1."""
        return Search(self._latest, 1, True, None).entry(check_id(id))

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

    def _latest(self) -> Snapshot:
        self._snapshot = snapshot = Snapshot.take(self.path, self._snapshot)
        return snapshot

    def _writing(self) -> AbstractContextManager[writer.Writer]:
        return writer.writing(self.path, self._latest, self._wait)
