"""What all jobs share: guarded outputs, checkpoints that outlive a failure, and going on past bad inputs."""

import os
import shutil
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NoReturn, Self, TypeVar, overload

from slempose.errors import InputError
from slempose.io.atomic import DISK_FULL, PathLike, claiming, remove_abandoned
from slempose.io.outputs import check_output, is_stream, protecting

Item = TypeVar("Item")
Result = TypeVar("Result")
OnError = Callable[[Any, Exception], None]


class Job:
    """One run of a task. Name the outputs before the work, so that a bad one is refused at once::

        with Job(inputs=[*videos, model_file], on_error=report) as job:
            out = job.output(out)
            write_poses(out, job.each(videos, lambda video: track(video, checkpoint=job.checkpoint(out))))

    Inside the block no output replaces one of `inputs`, or a label file or table that has been read.

    Args:
        on_error: is told of each source that fails, and the rest go on. By default the error is raised.
    """

    def __init__(self, *, inputs: Iterable[PathLike | None] = (), on_error: OnError | None = None) -> None:
        self.failed: list[Any] = []
        """The sources that failed."""
        self._inputs = inputs
        self._on_error = on_error
        self._outputs: set[Path] = set()
        self._tidied: set[Path] = set()
        self._checkpoints: set[Path] = set()
        self._held = ExitStack()

    def __enter__(self) -> Self:
        self._held.enter_context(protecting(self._inputs))
        return self

    def __exit__(self, _: object, error: BaseException | None, *__: object) -> bool:
        with self._held:
            if error is None and not self.failed:
                for checkpoint in self._checkpoints:
                    shutil.rmtree(checkpoint) if checkpoint.is_dir() else checkpoint.unlink(missing_ok=True)
        return isinstance(error, _AllFailed)

    @overload
    def output(self, path: PathLike, *, inputs: Iterable[PathLike | None] = ()) -> Path: ...
    @overload
    def output(self, path: None, *, inputs: Iterable[PathLike | None] = ()) -> None: ...
    def output(self, path: PathLike | None, *, inputs: Iterable[PathLike | None] = ()) -> Path | None:
        """Check a file that the job will write, and keep other runs from it until the job ends.

        `inputs` are further files that it must not be, and are looked at only if it exists.
        """
        if path is None:
            return None
        check_output(path, inputs=inputs)
        if not is_stream(path):
            if (real := Path(os.path.realpath(path))) in self._outputs:
                raise InputError(f"two outputs would be written to {path}")
            self._outputs.add(real)
            self._tidy(real.parent)
            self._held.enter_context(claiming(path))
        return Path(path)

    def output_folder(self, folder: PathLike, files: Iterable[PathLike] = ()) -> Path:
        """Make a folder for outputs, having checked the `files` that the job will write below it.

        They may be thousands, so they are not kept from other runs. Each is still replaced whole.
        """
        for file in map(Path, files):
            if file.exists():
                check_output(file)
            self._tidy(file.parent)
        Path(folder).mkdir(parents=True, exist_ok=True)
        self._tidy(Path(folder))
        return Path(folder)

    def checkpoint(self, output: PathLike | None, tag: object = None) -> Path | None:
        """The path of a file or folder beside an output, `OUTPUT[.TAG].checkpoint`; None beside a pipe.

        It is removed only when the whole job has succeeded.
        """
        if output is None or is_stream(output):
            return None
        path = Path(f"{output}.checkpoint" if tag is None else f"{output}.{tag}.checkpoint")
        self._checkpoints.add(path)
        return path

    def each(
        self, sources: Iterable[Item], work: Callable[[Item], Iterable[Result]]
    ) -> Generator[Result, None, None]:
        """The results of `work` for each source in turn, past the sources that fail.

        If all fail, the job's block ends here, so that no earlier output is replaced by an empty one.
        """
        succeeded, failures = False, len(self.failed)
        for source in sources:
            with self.attempt(source):
                yield from work(source)
                succeeded = True
        if len(self.failed) > failures and not succeeded:
            self.give_up()

    @contextmanager
    def attempt(self, source: object) -> Iterator[None]:
        """Work on one source. Its failure is reported, unless the fault lies with an output."""
        try:
            yield
        except (ValueError, OSError) as error:
            self.fail(source, error)

    def fail(self, source: object, error: Exception) -> None:
        """As `attempt`, for an error that a thread or a worker has handed back."""
        if self._on_error is None or self._concerns_output(error):
            raise error
        self.failed.append(source)
        self._on_error(source, error)

    def give_up(self) -> NoReturn:
        """End the job's block once its failures are reported, leaving earlier outputs as they are."""
        raise _AllFailed

    def _concerns_output(self, error: Exception) -> bool:
        if not isinstance(error, OSError):
            return False
        named = Path(os.path.realpath(error.filename)) if isinstance(error.filename, str | Path) else None
        return error.errno in DISK_FULL or isinstance(error, BrokenPipeError) or named in self._outputs

    def _tidy(self, folder: Path) -> None:
        if folder not in self._tidied:
            self._tidied.add(folder)
            remove_abandoned(folder)


class _AllFailed(Exception):
    """Unwinds the writers of a job that has nothing to write. Its failures have been reported."""


def distinct(names: Iterable[Path]) -> Iterator[Path]:
    """The names, with "-2", "-3" and so on added to those that came before, in whatever case."""
    taken = set()
    for name in names:
        free, copy = name, 1
        while str(free).casefold() in taken:
            copy += 1
            free = name.with_stem(f"{name.stem}-{copy}")
        taken.add(str(free).casefold())
        yield free
