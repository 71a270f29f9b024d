"""Running the same per-item functions on a Dask cluster instead of this machine's threads."""

import itertools
import logging
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any, TypeVar

from slempose import _core
from slempose.errors import InputError, needing_extra
from slempose.runtime import map_parallel

Item = TypeVar("Item")
Result = TypeVar("Result")

Cluster = Any
"""A `dask.distributed.Client`, a scheduler's address, or None for this machine."""

_TASKS_AHEAD_PER_THREAD = 4
_RECOUNT_SECONDS = 2.0  # Workers come and go during a job.


@contextmanager
def connect(client: Cluster) -> Iterator[Any]:
    """The client itself, or one for an address that is closed afterwards. None stays None."""
    if client is None:
        yield None
        return
    with needing_extra("cluster", "running on a cluster"):
        from distributed import Client
    if isinstance(client, Client):
        yield client
    elif isinstance(client, str) and client:
        with Client(client, set_as_default=False) as connected:
            yield connected
    else:
        raise InputError(f"client must be a Dask client or a scheduler's address, not {client!r}")


def spread(
    function: Callable[[Item], Result], items: Iterable[Item], client: Cluster = None, *, chunk: int = 1
) -> Iterator[Result]:
    """Like `map`, in order and reading only a little ahead, on the cluster or else on this machine.

    On a cluster, `function` travels to each worker once, a task is `chunk` items, and the tasks of a
    worker that dies run again on another. Everything must be picklable, and paths must be absolute.
    """
    if client is None:
        yield from map_parallel(function, items)
        return
    with connect(client) as connected:
        # Submitted before the wait, because an adaptive cluster starts no worker until it has a task.
        shared = _submit(connected, pickle.loads, function)
        threads, counted = _wait_for_threads(connected), time.monotonic()
        pending: deque[Any] = deque()
        remaining = iter(items)
        try:
            while batch := list(itertools.islice(remaining, chunk)):
                pending.append(_submit(connected, _apply, batch, shared))
                if time.monotonic() - counted > _RECOUNT_SECONDS:
                    threads, counted = _wait_for_threads(connected), time.monotonic()
                if len(pending) > _TASKS_AHEAD_PER_THREAD * threads:
                    yield from _result(pending.popleft())
            while pending:
                yield from _result(pending.popleft())
        finally:
            if pending:
                connected.cancel(list(pending))


def _result(future: Any) -> list[Any]:
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker as error:
        raise ConnectionError("several workers died on the same task: their logs say why") from error
    except CancelledError as error:
        raise ConnectionError("the scheduler went away, or cancelled the job") from error


def _wait_for_threads(client: Any) -> int:
    if not client.nthreads():
        logging.getLogger("slempose").warning(f"waiting for a worker to join {client.scheduler.address}")
        client.wait_for_workers(1)
    return max(1, sum(client.nthreads().values()))


def _submit(client: Any, task: Callable[..., Any], payload: object, *arguments: object) -> Any:
    """As bytes, so that Dask does not search the payload for tasks of its own.

    It is part of the task and not scattered, because only a task can be redone after its worker has died.
    """
    import dask

    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        return client.submit(task, pickle.dumps(payload, pickle.HIGHEST_PROTOCOL), *arguments, pure=False)


def _apply(batch: bytes, function: Callable[[Any], Any]) -> list[Any]:
    # The worker runs as many tasks at once as it has threads.
    _core.set_thread_serial(True)
    try:
        return [function(item) for item in pickle.loads(batch)]
    finally:
        _core.set_thread_serial(False)
