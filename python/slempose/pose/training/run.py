"""What a method gets while it trains: randomness, checkpoints and somewhere to report."""

import logging
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from slempose.io.archive import State, Stored, read_archive, write_archive
from slempose.pose.examples import Labelling, Scene

_log = logging.getLogger("slempose")
_KIND = "training checkpoint"


@dataclass(frozen=True, kw_only=True)
class TrainingRun:
    seed: int = 0
    checkpoints: Path | None = None
    """A folder that belongs to this run's method, data, options and seed."""
    negatives: Sequence[Path] = ()
    """Pictures without people."""
    labelling: Labelling = Labelling()  # noqa: RUF009  (it is frozen)
    """That of the first data set."""
    scenes: Sequence[Scene] = ()
    """The training pictures, with the boxes of all their subjects."""
    sources: Sequence[int] = ()
    """For each training example, the position of its data set."""

    def random(self, purpose: str) -> np.random.Generator:
        """A stream of its own for each purpose, so that a resumed run draws what an unbroken one would."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])

    def stage(self, name: str, compute: Callable[[], State]) -> Stored:
        """The state that `compute` gives, or the one it gave before the run was interrupted."""
        if self.checkpoints is None:
            return Stored(compute())
        path = self.checkpoints / f"{name}.stage"
        if path.exists():
            self.report(f"{name}: resumed from its checkpoint")
        else:
            write_archive(path, _KIND, compute(), compress=False)
        return read_archive(path, _KIND)

    def keep(self, name: str, state: State) -> None:
        """Replace the checkpoint of a long loop."""
        if self.checkpoints is not None:
            write_archive(self.checkpoints / f"{name}.latest", _KIND, state, compress=False)

    def latest(self, name: str) -> Stored | None:
        """What `keep` was last given before the run was interrupted."""
        if self.checkpoints is None or not (path := self.checkpoints / f"{name}.latest").exists():
            return None
        self.report(f"{name}: resumed from its checkpoint")
        return read_archive(path, _KIND)

    def report(self, message: str) -> None:
        _log.info(message)
