"""Keeping up with a source that does not wait."""

import logging
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import Generic, TypeVar

from slempose.errors import SkippedWarning

Item = TypeVar("Item")

STALL_SECONDS = 10.0


class NewestFrames(Generic[Item]):
    """Reads frames on a thread of its own, and drops one that is still not taken when the next is due.

    `due` gives a frame's time on the clock of `time.monotonic`. Frames that come early, as they do when a
    stream is sent in segments, wait their turn.
    """

    def __init__(self, frames: Generator[Item, None, None], due: Callable[[Item], float], name: str) -> None:
        self.dropped = 0
        self._frames, self._due, self._name = frames, due, name
        self._changed = threading.Condition()
        self._waiting: list[Item] = []
        self._over = self._has_ended = False
        self._error: Exception | None = None

    def __iter__(self) -> Iterator[Item]:
        reader = threading.Thread(target=self._read, daemon=True)
        reader.start()
        try:
            while (frame := self._take()) is not None:
                yield frame
        finally:
            self.stop()
            reader.join(0.5)  # One that is stuck in a read ends at its own time limit.

    def stop(self) -> None:
        with self._changed:
            self._over = True
            self._changed.notify_all()

    def _take(self) -> Item | None:
        with self._changed:
            stalled = not self._changed.wait_for(lambda: self._waiting or self._over, STALL_SECONDS)
            if self._waiting:
                self._changed.notify_all()
                return self._waiting.pop()
        if self._error:
            raise self._error
        if stalled:
            message = f"{self._name} stalled: no frame came for {STALL_SECONDS:g} seconds"
            warnings.warn(message, SkippedWarning, stacklevel=2)
        elif self._has_ended:
            logging.getLogger("slempose").info(f"{self._name} has ended")
        return None

    def _read(self) -> None:
        try:
            with closing(self._frames):
                for frame in self._frames:
                    with self._changed:
                        early = self._due(frame) - time.monotonic()
                        self._changed.wait_for(lambda: not self._waiting or self._over, early)
                        if self._over:
                            return
                        self.dropped += len(self._waiting)
                        self._waiting = [frame]
                        self._changed.notify_all()
            self._has_ended = True
        except Exception as error:
            self._error = error
        finally:
            self.stop()
