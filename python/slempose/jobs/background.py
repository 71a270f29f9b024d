"""Long work on a thread of its own, which others look in on."""

import logging
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from slempose.errors import MissingExtraError, describe

Result = TypeVar("Result")


class _StoppedError(Exception):
    pass


class Background(Generic[Result]):
    """Starts `work(report)` at once. The work may call `report(done, total)`, where it can be stopped."""

    def __init__(self, work: Callable[[Callable[[int, int], None]], Result]) -> None:
        self.progress: tuple[int, int] | None = None
        self.result: Result | None = None
        self.failure: str | None = None
        self._stopping = False
        self._thread = threading.Thread(target=self._run, args=[work], daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def stop(self, seconds: float) -> None:
        """Waits at most so long for the work's next report."""
        self._stopping = True
        self._thread.join(seconds)

    def _report(self, done: int, total: int) -> None:
        if self._stopping:
            raise _StoppedError
        self.progress = done, total

    def _run(self, work: Callable[[Callable[[int, int], None]], Result]) -> None:
        try:
            self.result = work(self._report)
        except _StoppedError:
            pass
        except Exception as error:
            self.failure = describe(error)
            is_fault = not isinstance(error, ValueError | OSError | MemoryError | MissingExtraError)
            logging.getLogger("slempose").error("slempose: error: %s", self.failure, exc_info=is_fault)
