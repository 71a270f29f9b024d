"""Threads, SIMD and progress bars: how work runs, never what it computes."""

import os
import warnings
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import cv2
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from slempose import _core
from slempose.errors import InputError, SlemposeWarning

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 1024
_progress_shown = False


def get_num_threads() -> int:
    """The number of threads that slempose uses."""
    return _core.num_threads()


def set_num_threads(count: int) -> None:
    """Use `count` threads in slempose, and in the BLAS and OpenCV libraries that it calls.

    The default is `SLEMPOSE_NUM_THREADS`, or else every core that the process may run on.
    """
    if not hasattr(count, "__index__") or not 1 <= count <= MAX_THREADS:
        raise InputError(f"the number of threads must be from 1 to {MAX_THREADS}, not {count!r}")
    import scipy.linalg  # noqa: F401  (SciPy's BLAS must be loaded before it can be limited)

    _core.set_num_threads(count)
    cv2.setNumThreads(count)
    threadpool_limits(count, user_api="blas")


def map_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on all threads, in order, and reading only a few items ahead.

    Kernels run serially inside `function`, since the cores are already busy.
    """
    threads = get_num_threads()
    if threads == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads, initializer=_core.set_thread_serial, initargs=(True,))
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def show_progress(shown: bool) -> None:
    """Let long jobs draw progress bars when standard error is a terminal. The command does."""
    global _progress_shown
    _progress_shown = shown


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    if not _progress_shown:
        return items
    return tqdm(items, desc=description, total=total, disable=None, leave=False, delay=1)


def map_shown(
    function: Callable[[Item], Result], items: Collection[Item], description: str
) -> Iterable[Result]:
    """`map_parallel` under a progress bar."""
    return progress(map_parallel(function, items), description, len(items))


def _apply_environment() -> None:
    _core.limit_lanes({"0": 4, "avx2": 8}.get(os.environ.get("SLEMPOSE_SIMD", "").lower(), 16))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    _core.set_num_threads(min(cores or 1, MAX_THREADS))
    if requested := os.environ.get("SLEMPOSE_NUM_THREADS"):
        try:
            set_num_threads(int(requested))
        except ValueError:  # An import that fails would give the command's users a traceback.
            message = f"ignored SLEMPOSE_NUM_THREADS={requested}: it must be from 1 to {MAX_THREADS}"
            warnings.warn(message, SlemposeWarning, stacklevel=2)


_apply_environment()
