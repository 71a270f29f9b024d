from pathlib import Path

import click

from slempose.cli.shared import ModuleGroup


@click.group("eval", cls=ModuleGroup, package=__name__, folder=Path(__file__).parent)
def command() -> None:
    """Measure accuracy on a labelled data set."""
