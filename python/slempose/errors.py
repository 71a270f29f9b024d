"""What slempose raises and warns about. Missing or unreadable files raise the usual `OSError`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A value that slempose cannot work with; the message names it."""


class FormatError(InputError):
    """A file that is damaged or of the wrong kind; the message names the file."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed; the message says how to install it."""

    @classmethod
    def needed_for(cls, purpose: str, extra: str) -> "MissingExtraError":
        return cls(
            f"{purpose} needs the '{extra}' extra: run pip install \".[{extra}]\" in slempose's folder"
        )


class SlemposeWarning(UserWarning):
    """Work went on, but the result may not be what was wanted."""


class SkippedWarning(SlemposeWarning):
    """One input among several failed, and was left out. The command then exits with 1."""


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Goes around the imports of an optional dependency."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError.needed_for(purpose, extra) from error


def describe(error: BaseException) -> str:
    """One line for people, which names the file where the error has one."""
    if isinstance(error, OSError) and error.filename is not None and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).split()) or type(error).__name__


def warn_skipped(error: BaseException) -> None:
    warnings.warn(f"skipped: {describe(error)}", SkippedWarning, stacklevel=3)
