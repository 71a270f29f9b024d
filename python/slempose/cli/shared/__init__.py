"""Options and ways of printing that the commands have in common."""

import importlib
import json
import os
import pkgutil
import sys
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from slempose.errors import describe
from slempose.io.outputs import descriptor_of
from slempose.runtime import MAX_THREADS, set_num_threads

_CONTROLS = {code: f"\\u{code:04x}" for code in (*range(0x20), *range(0x7F, 0xA0))}


class ModuleGroup(click.Group):
    """A group whose commands are a package's modules, imported only when they are used."""

    def __init__(self, *arguments: Any, package: str, folder: Path, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._package = package
        self._names = sorted({module.name for module in pkgutil.iter_modules([str(folder)])} - {"shared"})

    def list_commands(self, ctx: click.Context) -> list[str]:
        return self._names

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._names:
            return None
        return importlib.import_module(f"{self._package}.{cmd_name}").command


class BoxType(click.ParamType):
    name = "X1,Y1,X2,Y2"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[float]:
        try:
            x1, y1, x2, y2 = map(float, value.split(","))
        except ValueError:
            self.fail(f"{value!r} is not four numbers, X1,Y1,X2,Y2", param, ctx)
        return [x1, y1, x2, y2]


class _PathType(click.Path):
    """Where an output is standard output, that gets the records alone, and tables go to standard error."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        is_dash = value == "-" and param is not None and param.name == "out"
        path = super().convert("/dev/stdout" if is_dash else value, param, ctx)
        if ctx is not None and descriptor_of(os.fsdecode(path)) == 1:
            ctx.with_resource(redirect_stdout(sys.stderr))
        return path


PATH = _PathType(path_type=Path, readable=False)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")

cluster_option = click.option(
    "--cluster", "client", metavar="ADDRESS", help="Spread the work over this Dask scheduler's workers."
)

threads_option = click.option(
    "--threads",
    type=click.IntRange(1, MAX_THREADS),
    metavar="N",
    expose_value=False,
    callback=lambda _context, _option, count: None if count is None else set_num_threads(count),
    help="Threads to use.  [default: all cores]",
)


def warn(message: str) -> None:
    click.echo(f"slempose: {printable(' '.join(message.splitlines()))}", err=True)


def report_failure(source: object, error: Exception) -> None:
    """A job's `on_error`: one line, which names the source."""
    problem = describe(error)
    warn(f"error: {problem}" if str(source) in problem else f"error: {source}: {problem}")


def echo(line: str) -> None:
    """Print a line. If the reader has gone, as `head` does, the command still writes its files."""
    try:
        click.echo(line)
    except BrokenPipeError:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())


def printable(text: str) -> str:
    """One line that any UTF-8 terminal shows as text, whatever file names it holds. JSON stays valid."""
    return text.translate(_CONTROLS).encode("utf-8", "backslashreplace").decode()


def print_json(value: object) -> None:
    echo(printable(json.dumps(value, ensure_ascii=False, allow_nan=False)))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns as wide as their longest entry. None is blank. Format numbers before passing them."""
    lines = [list(header), *(["" if cell is None else printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        echo("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
