import dataclasses
import inspect
from pathlib import Path
from typing import Any

import click

from slempose.cli.shared import PATH, threads_option
from slempose.jobs.train import train
from slempose.pose.registry import method_class, method_names


class _MethodGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return method_names()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _method_command(cmd_name) if cmd_name in method_names() else None


@click.group("train", cls=_MethodGroup, subcommand_metavar="METHOD DATASET... --out FILE")
def command() -> None:
    """Train a pose model. Repeat an interrupted command to resume it."""


def _method_command(method: str) -> click.Command:
    model_class = method_class(method)

    @click.command(method, help=inspect.getdoc(model_class))
    @click.argument("datasets", metavar="DATASET...", nargs=-1, required=True, type=PATH)
    @click.option("--out", required=True, type=PATH, metavar="FILE", help="Where to save the model.")
    @click.option("--seed", type=click.IntRange(0), default=0, help="Seed of all random choices.")
    @threads_option
    def run(datasets: tuple[Path, ...], out: Path, **options: Any) -> None:
        train(method, datasets, out=out, **options)
        click.echo(f"saved {click.format_filename(out)}")

    if (needed := model_class.needs_negatives) or model_class.takes_negatives:
        text = "A folder of pictures without people."
        run.params.append(
            click.Option(["--negatives"], required=needed, type=PATH, metavar="FOLDER", help=text)
        )
    run.params.extend(map(_flag, dataclasses.fields(model_class.options_class)))
    return run


def _flag(field: dataclasses.Field[Any]) -> click.Option:
    name = field.name.replace("_", "-")
    declaration = f"--{name}/--no-{name}" if isinstance(field.default, bool) else f"--{name}"
    return click.Option([declaration], default=field.default, help=field.metadata.get("help"))
