"""Letting Ctrl-C through while LAPACK, which cannot be stopped, works."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

Result = TypeVar("Result")


def interruptibly(work: Callable[..., Result], *arguments: Any) -> Result:
    """`work` must release the GIL, and change nothing that is shared: after Ctrl-C it runs on unseen."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future.result()
