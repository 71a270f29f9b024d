"""Making or refreshing an index in one call, as `slempose index` does."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from slempose.cluster import Cluster, connect
from slempose.io.atomic import PathLike
from slempose.io.vectors import is_vector_file, split_variable
from slempose.search.index import WAIT_SECONDS, Index
from slempose.search.ingest.images import OnProgress
from slempose.search.records import Changes
from slempose.search.settings import IndexSettings
from slempose.search.store.creation import creating, is_vacant


def update_index(
    source: PathLike,
    path: PathLike,
    *,
    prune: bool = False,
    exclude: str | Iterable[str] = (),
    stop_excluding: str | Iterable[str] = (),
    step: int = 1,
    shortlist: bool = False,
    wait: float = WAIT_SECONDS,
    on_progress: OnProgress | None = None,
    client: Cluster = None,
    **settings: Any,
) -> Changes:
    """Add a folder, picture, video or vector file to the index at `path`, making the index if need be.

    `settings` are `descriptor`, `slem`, `negatives`, `join_collection`, `dimensions`, `precision` and
    `local_features`, as in `Index.create`. An existing index must have been made with any that are given,
    except that `local_features=True` adds them. `shortlist` builds one if the index has none.
    The other arguments are those of `Index.add`.
    """
    if unknown := sorted(settings.keys() - vars(IndexSettings()).keys()):
        raise TypeError(f"update_index() got an unexpected keyword argument {unknown[0]!r}")
    asked = IndexSettings(**settings)
    split_variable(source)[0].stat()
    kind = "vectors" if is_vector_file(source) else "images"
    with connect(client) as connected:
        arguments: dict[str, Any] = {kind: source, "prune": prune, "step": step, "client": connected}
        arguments |= {"exclude": exclude, "stop_excluding": stop_excluding, "on_progress": on_progress}
        if is_vacant(folder := Path(path).resolve()):
            with creating(folder, lambda: asked.encoder(kind == "images", connected), wait):
                index = Index.open(folder, wait=wait)
                changes = index.add(**arguments)
        else:
            index = Index.open(folder, wait=wait)
            fixed = [name for name in settings if name != "local_features" or asked.local_features is False]
            asked.check_agree(fixed, index.snapshot().encoder, index.path)
            changes = index.add(**arguments)
            if asked.local_features:
                index.add_local_features(client=connected)
    if shortlist and index.snapshot().encoder.quantiser is None:
        index.build_shortlist()
    return changes
