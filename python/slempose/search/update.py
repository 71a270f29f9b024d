"""Making or refreshing an index in one call, as `slempose index` does."""

from pathlib import Path
from typing import Any

from slempose.cluster import Cluster, connect
from slempose.io.atomic import PathLike
from slempose.io.vectors import is_vector_file, split_variable
from slempose.search.creation import creating, is_vacant
from slempose.search.index import WAIT_SECONDS, Index
from slempose.search.records import Changes
from slempose.search.settings import Settings


def update_index(
    source: PathLike,
    path: PathLike,
    *,
    prune: bool = False,
    step: int = 1,
    shortlist: bool = False,
    wait: float = WAIT_SECONDS,
    client: Cluster = None,
    **settings: Any,
) -> Changes:
    """Add a folder, picture, video or vector file to the index at `path`, making the index if need be.

    `settings` are `descriptor`, `slem`, `negatives`, `join_collection`, `dimensions` and `precision`, as in
    `Index.create`. An existing index must have been made with any that are given.
    `shortlist` builds one if the index has none.
    """
    if unknown := sorted(settings.keys() - vars(Settings()).keys()):
        raise TypeError(f"update_index() got an unexpected keyword argument {unknown[0]!r}")
    asked = Settings(**settings)
    split_variable(source)[0].stat()
    kind = "vectors" if is_vector_file(source) else "images"
    with connect(client) as connected:
        arguments: dict[str, Any] = {kind: source, "prune": prune, "step": step, "client": connected}
        if is_vacant(folder := Path(path).resolve()):
            with creating(folder, lambda: asked.encoder(kind == "images", connected), wait):
                index = Index.open(folder, wait=wait)
                changes = index.add(**arguments)
        else:
            index = Index.open(folder, wait=wait)
            asked.check_agree(list(settings), index._latest().encoder, index.path)
            changes = index.add(**arguments)
    if shortlist and index._latest().encoder.quantiser is None:
        index.build_shortlist()
    return changes
