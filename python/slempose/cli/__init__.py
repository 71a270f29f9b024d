"""The `slempose` command. Each module here but `shared` is one subcommand, and defines `command`."""

import logging
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
import cv2

from slempose import __version__
from slempose.cli.shared import ModuleGroup, warn
from slempose.errors import MissingExtraError, SkippedWarning, describe
from slempose.io.outputs import protecting
from slempose.runtime import show_progress


@click.group(
    cls=ModuleGroup,
    package=__name__,
    folder=Path(__file__).parent,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 100},
)
@click.version_option(__version__, message="%(version)s")
def _root() -> None:
    """Find people's poses in pictures and video, and find pictures by example."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command. The status is 0 when done, 1 if some or all input failed, 2 for wrong usage."""
    log = logging.getLogger("slempose")
    handler = logging.StreamHandler(sys.stderr)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    show_progress(True)
    # OpenCV would log a second, misleading line about a bad video. Later versions moved this function.
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)
    warned: set[type[Warning]] = set()
    signals: list[int] = []

    def show_warning(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
        warned.add(category)
        warn(f"warning: {message}")

    try:
        with warnings.catch_warnings(), protecting(), _stopping_like_ctrl_c(signals):
            warnings.simplefilter("default", SkippedWarning)  # The status must not depend on PYTHONWARNINGS.
            warnings.showwarning = show_warning
            status = _root.main(arguments, prog_name="slempose", standalone_mode=False)
        return status or int(SkippedWarning in warned)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        warn(f"error: {error.format_message()}")
        return error.exit_code
    except click.Abort:
        warn("interrupted")
        return 128 + (signals[0] if signals else signal.SIGINT)
    except (ValueError, OSError, MemoryError, MissingExtraError) as error:
        warn(f"error: {describe(error)}")
        return 1
    finally:
        log.removeHandler(handler)
        show_progress(False)


@contextmanager
def _stopping_like_ctrl_c(received: list[int]) -> Iterator[None]:
    """Let `kill` and a closed terminal unwind the command, so that it leaves no unfinished file."""

    def stop(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    # One that is ignored, as under nohup, stays so.
    taken = [n for n in (signal.SIGTERM, signal.SIGHUP) if is_main and signal.getsignal(n) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
